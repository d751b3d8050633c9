"""Which texts a file of tests expects to see, as opposed to those that it only mentions."""

import ast
import re

ALLOW = "--allow"
NEGATIONS = ast.Not | ast.NotIn | ast.NotEq


def expected_texts(source):
    """The texts in assertions, in the `match` of `raises` or `warns`, and in tables of cases."""
    tree = ast.parse(source)
    assignments = [node for node in tree.body if isinstance(node, ast.Assign)]
    tables = {ast.unparse(node.targets[0]): node.value for node in assignments}
    texts = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            asserted = set(_texts_in(node.test))
            texts |= asserted
            texts.update(re.findall(rf"{ALLOW} (\w+)", "\n".join(asserted)))  # a refusal's advice
        elif isinstance(node, ast.keyword) and node.arg == "match":
            texts.update(_texts_in(node.value))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "pytest.mark.parametrize":
            cases = node.args[1]
            texts.update(_texts_in(cases))
            for name in ast.walk(cases):
                if isinstance(name, ast.Name) and name.id in tables:
                    texts.update(_texts_in(tables[name.id]))
    return texts


def _texts_in(node):
    """The texts in an expression, except those that it denies or that it passes to `allow`."""
    if isinstance(node, ast.keyword) and node.arg == "allow":
        return
    children = list(ast.iter_child_nodes(node))
    if any(isinstance(child, NEGATIONS) for child in children):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    previous = None
    for child in children:
        if not (isinstance(previous, ast.Constant) and previous.value == ALLOW):
            yield from _texts_in(child)
        previous = child
