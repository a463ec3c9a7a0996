"""Writes the source of a library whose functions look alike, and of a rebuild that is meant to mislead."""

import itertools
import random
from dataclasses import dataclass, replace

# Few bodies, so that most functions differ only in a constant, a string, a table, a variable or a callee.
BODIES = [
    "double s = 0; for (int i = 0; i < n; ++i) s += x[i] * {number}.37 + i; return s;",
    "double s = 1; for (int i = 0; i < n; ++i) s += x[i] * table_{number}[i & 3]; return s;",
    'for (int i = 0; i < n; ++i) printf("text {number} %d %f", i, x[i]); return n;',
    "for (int i = 0; i < n; ++i) variable_{number} += x[i] * x[n - i]; return variable_{number};",
    "return {first}(x + 1, n) * {second}(x, n - 1) + x[n];",
    "return n > 2 ? {first}(x, n) : {second}(x + 2, n);",
    "double s = {first}(x, n); for (int i = 0; i < n; ++i) s += x[i] / (s + i); return s + {second}(x, 1);",
]
FIRST_CALLER = 4


@dataclass(frozen=True)
class Function:
    name: str
    body: int
    number: int
    callees: tuple = ()
    exported: bool = False
    preamble: str = ""

    def declaration(self):
        linkage = "" if self.exported else "static "
        return f"__attribute__((noipa, used)) {linkage}double {self.name}(const double* x, int n)"

    def definition(self):
        body = BODIES[self.body].format(number=self.number, **dict(zip(("first", "second"), self.callees)))
        return f"{self.declaration()} {{ {self.preamble} {body} }}"


def original(seed):
    """Each layer calls the ones below it; the last is exported."""
    chance = random.Random(seed)
    functions = [Function(f"leaf_{index}", index % FIRST_CALLER, chance.randrange(30)) for index in range(60)]
    for layer in ("low", "high", "api"):
        below = [function.name for function in functions]
        functions += [Function(f"{layer}_{index}", chance.randrange(FIRST_CALLER, len(BODIES)), 0,
                               tuple(chance.sample(below, 2)), layer == "api") for index in range(50)]
    return functions


def rebuilt(functions, seed):
    """Changes some functions, gives their old code to new ones, swaps calls, and shuffles everything."""
    chance = random.Random(seed)
    fresh = itertools.count(100)
    by_name = {function.name: function for function in functions}
    result = []
    for function in functions:
        luck = chance.random()
        if luck < 0.1:
            if not function.exported:
                impostor = replace(function, name=f"impostor_of_{function.name}")
                caller = Function(f"added_{next(fresh)}", FIRST_CALLER, 0, (impostor.name,) * 2, True)
                result += [impostor, caller]
            function = replace(function, preamble=f"n ^= {next(fresh)};")
        elif luck < 0.15:
            function = replace(function, number=next(fresh))
        elif luck < 0.25 and len({by_name[name].body for name in function.callees}) == 2:
            # To swap two calls of equal code would be to rename them, which nothing could detect.
            function = replace(function, callees=function.callees[::-1])
        result.append(function)
    chance.shuffle(result)
    return result


def source(functions):
    lines = ["#include <stdio.h>"]
    for number in dict.fromkeys(function.number for function in functions):
        lines.append(f"static const double table_{number}[] = {{1, 2, {number}, 4}};")
        lines.append(f"static double variable_{number};")
    lines += [function.declaration() + ";" for function in functions]
    return "\n".join(lines + [function.definition() for function in functions]) + "\n"
