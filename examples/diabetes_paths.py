"""The lasso brings features in one at a time, while ridge shrinks them all together.

As λ falls, both approach the least-squares fit of the diabetes data. The picture is saved in the current folder.
"""

from pathlib import Path

from matplotlib.figure import Figure

import pensolve

data = Path(__file__).with_name("diabetes.csv")
paths = {name: pensolve.path(f"penalty: {name}(λ)", data) for name in ("lasso", "ridge")}

figure = Figure(figsize=(10, 4), layout="constrained")
for panel, (name, path) in zip(figure.subplots(1, 2, sharey=True), paths.items(), strict=True):
    path.plot(ax=panel)
    panel.set_title(name.capitalize(), loc="left")
    panel.label_outer()
figure.savefig("diabetes_paths.png", dpi=130)
print("Saved diabetes_paths.png")
