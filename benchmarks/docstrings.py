"""Draws functions at random, to measure whether a name, a signature and a docstring say what each does.

    python -m benchmarks.docstrings --seed N --out DIR [--source DIR]

It writes heads.md, which leaves out the bodies, and bodies.md, which has them. One reader sees only heads.md
and says what each function does. Another checks those answers against bodies.md.
"""

import argparse
import ast
import copy
import random
from dataclasses import dataclass
from pathlib import Path

PACKAGES = ("agents", "bot", "merge")
COUNT = 40


@dataclass(frozen=True)
class DrawnFunction:
    path: Path
    name: str
    node: ast.FunctionDef | ast.AsyncFunctionDef

    def head(self) -> str:
        """The function's source without its body, but for the docstring."""
        head = copy.copy(self.node)
        head.body = self.node.body[:1] if ast.get_docstring(self.node) else [ast.Expr(ast.Constant(...))]
        return ast.unparse(head)


def functions_in(path: Path, body: list[ast.stmt], prefix: str = "") -> list[DrawnFunction]:
    """The functions and methods that these statements define, private ones included."""
    found = []
    for node in body:
        if isinstance(node, ast.ClassDef):
            found += functions_in(path, node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found.append(DrawnFunction(path, prefix + node.name, node))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--source", type=Path, default=Path(), help="a checkout of Remend")
    args = parser.parse_args()

    functions = []
    for package in PACKAGES:
        for path in sorted((args.source / package).rglob("*.py")):
            functions += functions_in(path.relative_to(args.source), ast.parse(path.read_bytes()).body)

    heads, bodies = [], []
    for number, function in enumerate(random.Random(args.seed).sample(functions, COUNT), 1):
        title = f"## {number}. {function.name}"
        heads.append(f"{title}\n\n```python\n{function.head()}\n```\n")
        bodies.append(f"{title}, in {function.path}\n\n```python\n{ast.unparse(function.node)}\n```\n")
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "heads.md").write_text("\n".join(heads))
    (args.out / "bodies.md").write_text("\n".join(bodies))
    print(f"Drew {COUNT} of {len(functions)} functions.")


if __name__ == "__main__":
    main()
