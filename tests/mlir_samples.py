"""Made-up MLIR, and a verifier for it that works on the text alone and shares no code with the reducer."""

import re
from concurrent.futures import ThreadPoolExecutor

from hypothesis import strategies as st

from crashkit.analysis.oracle import Judgement
from crashkit.crash import Verdict
from crashkit.reduce.engine import Problem

TYPES = ("tensor<4x6xf32>", "tensor<6xf32>", "tensor<f32>", "f64")
WIRE = "!odd.wire"


def operation(name, results, operands, extra=""):
    defined = ", ".join(value for value, _ in results)
    return (
        f'{defined}{defined and " = "}"{name}"({", ".join(value for value, _ in operands)}){extra} : '
        f"({', '.join(type_ for _, type_ in operands)}) -> ({', '.join(type_ for _, type_ in results)})"
    )


def label(arguments):
    return f"^bb0({', '.join(f'{value}: {type_}' for value, type_ in arguments)}):"


def function(name, arguments, lines, results, visibility="private"):
    inputs, outputs = (", ".join(type_ for _, type_ in each) for each in (arguments, results))
    head = f'function_type = ({inputs}) -> ({outputs}), sym_name = "{name}", sym_visibility = "{visibility}"'
    body = [label(arguments), *lines, operation("func.return", [], results)]
    return [f'"func.func"() <{{{head}}}> ({{', *body, "}) {odd.note = 1 : i32} : () -> ()"]


def module(lines):
    return "\n".join(['"builtin.module"() ({', *lines, "}) : () -> ()"]) + "\n"


@st.composite
def modules(draw):
    """Functions with calls, loops, a nested module and a wire that must be used once, in an unknown dialect."""
    random = draw(st.randoms(use_true_random=True))
    serials = iter(range(10**6))
    callees = []

    def new(type_):
        return f"%v{next(serials)}", type_

    def like(visible, types):
        return [random.choice([each for each in visible if each[1] == type_]) for type_ in types]

    def body(visible, depth):
        lines = []
        for _ in range(random.randint(1, 6)):
            kind, operands = random.choice("ppppclw"), random.sample(visible, random.randint(1, 2))
            results = [new(random.choice(TYPES)) for _ in range(random.randint(1, 2))]
            if kind == "c" and callees:
                name, inputs, outputs = random.choice(callees)
                results = list(map(new, outputs))
                lines.append(
                    operation("func.call", results, like(visible, inputs), f" <{{callee = {name}}}>")
                )
            elif kind == "l" and depth < 2:
                arguments, results = ([new(type_) for _, type_ in operands] for _ in "ar")
                inside = [*visible, *arguments]
                inner = [label(arguments), *body(inside, depth + 1)]
                inner.append(operation("odd.yield", [], like(inside, [type_ for _, type_ in operands])))
                lines.append(operation("odd.loop", results, operands, " ({\n" + "\n".join(inner) + "\n})"))
            elif kind == "w":
                first, second, results = new(WIRE), new(WIRE), [new("f64")]
                lines += [
                    operation("odd.open", [first], []),
                    operation("odd.turn", [second], [operands[0], first]),
                    operation("odd.measure", results, [second]),
                    operation("odd.log", [], results),
                ]
            else:
                lines.append(
                    operation(f"odd.op{random.randrange(4)}", results, operands, ' {odd.tag = "a, {b"}')
                )
            visible += results
        return lines

    lines = []
    for name in ("inner", "helper", "main"):
        arguments = [new(type_) for type_ in (*TYPES, random.choice(TYPES))]
        visible = list(arguments)
        inside = body(visible, 0)
        results = visible[-random.randint(1, 3) :]
        made = function(name, arguments, inside, results, "public" if name == "main" else "private")
        if name == "inner":
            made = ['"builtin.module"() <{sym_name = "nest"}> ({', *made, "}) : () -> ()"]
        lines += made
        reference = "@nest::@inner" if name == "inner" else f"@{name}"
        callees.append((reference, *([type_ for _, type_ in each] for each in (arguments, results))))
    return module(lines)


def _types(text):
    return re.findall(r"tensor<\w+>|![\w.]+|\bf64", text)


def _signature(text):
    return tuple(map(_types, text.split("->")))


def verify(text):
    """Values are defined before use and in scope, with one type; wires are used once; calls and returns fit."""
    scopes, owners, functions, calls, wires = [{}], [], {}, [], set()
    for line in map(str.strip, text.splitlines()):
        if line.startswith("^"):
            scopes[-1].update(re.findall(r"(%\w+): ([^,)]+)", line))
            if declared := owners[-1]["type"]:
                assert _types(line) == declared[0], line
            continue
        if line.startswith("})"):
            scopes.pop()
            head = owners.pop()
        else:
            found = re.match(r'(?:(.*?) = )?"([\w.]+)"\((.*?)\)', line)
            declared = re.search(r"function_type = (.*?), sym_name", line)
            symbol = re.search(r'sym_name = "(\w+)"', line)
            head = {
                "name": found[2],
                "results": re.findall(r"%\w+", found[1] or ""),
                "operands": re.findall(r"%\w+", found[3]),
                "type": declared and _signature(declared[1]),
                "path": [*(owners[-1]["path"] if owners else ()), *([symbol[1]] if symbol else ())],
                "yields": None,
            }
            if declared:
                functions["::".join(head["path"])] = head["type"]
            if line.endswith("({"):
                scopes.append({})
                owners.append(head)
                continue
        inputs, outputs = _signature(line.rpartition(" : ")[2])
        visible = {value: type_ for scope in scopes for value, type_ in scope.items()}
        assert [visible.get(each) for each in head["operands"]] == inputs, line
        for value in head["operands"]:
            assert value not in wires, line
            wires |= {value} if visible[value] == WIRE else set()
        assert not visible.keys() & head["results"], line
        scopes[-1].update(zip(head["results"], outputs, strict=True))
        if head["name"] == "func.return":
            assert inputs == owners[-1]["type"][1], line
        elif head["name"] == "odd.yield":
            owners[-1]["yields"] = inputs
        elif head["name"] == "odd.loop":
            assert inputs == outputs == head["yields"], line
        elif head["name"] == "func.call":
            calls.append((re.sub('[@"]', "", re.search(r"callee = (.*?)}", line)[1]), (inputs, outputs)))
    assert not owners
    for name, type_ in calls:
        assert functions.get(name) == type_, name


def problem_for(start, fails, jobs=1, **options):
    def test(text):
        return Judgement(Verdict.SAME if fails(text) else Verdict.PASSES)

    return Problem(best=start, test=test, executor=ThreadPoolExecutor(jobs), jobs=jobs, **options)
