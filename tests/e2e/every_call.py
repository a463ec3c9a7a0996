"""Writes tests/fixtures/messages/every_call.txt out as a program in one binding of MPI.

That file declares variables, and then has paragraphs of statements. Each paragraph starts with a cleared
buffer `in`, and is left out where the library lacks one of its functions. The notation is C's, and besides:

    Send(...) -> 5, 0 to 2      a call of MPI_Send that sends 5 integers to world rank 2, and receives none
    Bcast*(...)                 the paragraph is made three times: blocking, non-blocking and persistent
    {Send Ssend}(...)           it is made once for each of these
    if X: / for N: / until X:   in front of a line; `step` counts from 0
    check X / fails CALL / may fail CALL

The program stops at a wrong result. It writes each call that it makes, with what that moves, into calls.RANK.
"""

import random
import re

from harness import FIXTURES

SCRIPT = FIXTURES / "messages" / "every_call.txt"
FORTRAN_BINDINGS = {"mpif.h": "implicit none\ninclude 'mpif.h'", "mpi": "use mpi\nimplicit none",
                    "mpi_f08": "use mpi_f08\nuse iso_c_binding\nimplicit none"}
CALL = re.compile(r"(fails |may fail )?([A-Z]\w+)\((.*?)\)(?: -> (.*?), (.*?)((?: (?:to|put|get) \w+)*))?")


class C:
    suffix = ".c"

    def __init__(self, large_forms):
        self.large_forms = large_forms

    def declare(self, kind, name):
        large = bool(self.large_forms)
        if kind == "text":
            return f"char* {name};" if "[" in name else f"char {name}[MPI_MAX_PORT_NAME];"
        types = {"int": "int", "flag": "int", "count": "MPI_Count" if large else "int", "pointer": "void*",
                 "displacement": "MPI_Aint" if large else "int", "address": "MPI_Aint",
                 "offset": "MPI_Offset"}
        return f"{types.get(kind, 'MPI_' + kind)} {name};"

    def call(self, name, arguments):
        return f"error = MPI_{name}{'_c' if name in self.large_forms else ''}({arguments});"

    def stop_if(self, condition, line):
        return f'if ({condition}) return fprintf(stderr, "wrong: %s\\n", "{line}"), 1;'

    def write(self, word, first, second):
        return f'fprintf(log, "{word} %d %d\\n", (int)({first}), (int)({second}));'

    def assign(self, text):
        return text + ";"

    def control(self, keyword, argument, body):
        return {"if": f"if ({argument}) {{ {body} }}", "until": f"do {{ {body} }} while (!({argument}));",
                "for": f"for (step = 0; step < {argument}; ++step) {{ {body} }}"}[keyword]

    def open_log(self):
        return 'sprintf(port, "calls.%d", world); log = fopen(port, "w");'

    def program(self, declarations, statements):
        return "\n".join(["#include <mpi.h>", "#include <stdio.h>", "#define ARGV NULL, NULL,",
                          "#define LARGE(n) n", "enum { FALSE, TRUE };", "int error; static FILE* log;",
                          *declarations, "int main(void) {", *statements, "return 0; }", ""])


class Fortran:
    suffix = ".f90"

    def __init__(self, binding):
        self.binding = binding

    def declare(self, kind, name):
        name = re.sub(r"\[(\d+)]", r"(0:\1-1)", name)
        has_types = self.binding == "mpi_f08"
        if kind == "Status" and not has_types:
            return "integer :: " + (name.replace("(", "(MPI_STATUS_SIZE,") if "(" in name
                                    else name + "(MPI_STATUS_SIZE)")
        address = "integer(MPI_ADDRESS_KIND)"
        types = {"flag": "logical", "address": address, "offset": "integer(MPI_OFFSET_KIND)",
                 "pointer": "type(c_ptr)" if has_types else address, "text": "character(MPI_MAX_PORT_NAME)"}
        handle = f"type(MPI_{kind})" if has_types and kind[0].isupper() else "integer"
        return f"{types.get(kind, handle)}, volatile :: {name}"

    def spell(self, text):
        for old, new in {r"&": "", r"\[": "(", r"]": ")", "!=": "/=", r"\bMPI_INT\b": "MPI_INTEGER",
                         "ARGV ": "", r"\b(TRUE|FALSE)\b": r".\1.",
                         r"LARGE\(n\)": "int(n, MPI_COUNT_KIND)",
                         r"\* \((me \S= root)\)": r"* merge(1, 0, \1)"}.items():
            text = re.sub(old, new, text)
        return text

    def call(self, name, arguments):
        if name == "Pcontrol":
            return f"call MPI_Pcontrol({arguments})"
        return f"call MPI_{name}({self.spell(arguments)}{', ' if arguments else ''}error)"

    def stop_if(self, condition, line):
        return f"if ({self.spell(condition).replace('!(', '.not.(')}) error stop 'wrong: {line}'"

    def write(self, word, first, second):
        return f"write (10, *) '{word}', {self.spell(first)}, {self.spell(second)}"

    def assign(self, text):
        return self.spell(text)

    def control(self, keyword, argument, body):
        argument = self.spell(argument)
        return {"if": f"if ({argument}) then\n{body}\nend if",
                "for": f"do step = 0, {argument} - 1\n{body}\nend do",
                "until": f"do\n{body}\nif ({argument}) exit\nend do"}[keyword]

    def open_log(self):
        return "open (10, file='calls.' // achar(48 + world), status='replace')"

    def program(self, declarations, statements):
        return "\n".join(["program every_call", FORTRAN_BINDINGS[self.binding], "integer :: error",
                          *declarations, *statements, "end program", ""])


def forms_of(paragraph):
    """The paragraphs that one stands for."""
    if choice := re.search(r"\{(.*?)}", paragraph):
        return [re.sub(r"\{(.*?)}", lambda words: words[1].split(" ")[number], paragraph)
                for number in range(len(choice[1].split(" ")))]
    if collective := re.search(r"(\w+)\*\((.*?)\)( -> .*)?$", paragraph, re.M):
        name, arguments, moved = collective[1], collective[2], collective[3] or ""
        wait = "\nWait(&request, MPI_STATUS_IGNORE)"
        forms = [f"{name}({arguments}){moved}", f"I{name.lower()}({arguments}, &request){moved}{wait}",
                 f"{name}_init({arguments}, MPI_INFO_NULL, &request)\nStart(&request){moved}{wait}\n"
                 "Request_free(&request)"]
        return [paragraph.replace(collective[0], form) for form in forms]
    return [paragraph]


class Writer:
    def __init__(self, language):
        self.language = language
        self.has_log = False

    def statement(self, text):
        language, quoted = self.language, text.replace('"', "")[:80]
        if text.startswith("check "):
            return language.stop_if(f"!({text[6:]})", quoted)
        if not (call := CALL.fullmatch(text)):
            return language.assign(text)
        failure, name, arguments, sent, received, peers = call.groups()
        lines = [language.call(name, arguments)]
        if failure != "may fail ":
            lines.append(language.stop_if("error == 0" if failure else "error != 0", quoted))
        if name == "Comm_rank" and not self.has_log:
            self.has_log = True
            return "\n".join([*lines, language.open_log(), language.write("Init_thread", "0", "0")])
        if self.has_log:
            lines.append(language.write(name, sent or "0", received or "0"))
        for way, peer in re.findall(r"(\w+) (\w+)", peers or ""):
            lines.append(language.write(way, peer, received if way == "get" else sent))
        return "\n".join(lines)

    def line(self, text):
        if control := re.fullmatch(r"(if|for|until) (.*?): (.*)", text):
            return self.language.control(control[1], control[2], self.line(control[3]))
        return "\n".join(self.statement(part) for part in text.split("; "))


def write_program(binding, functions, seed):
    """Returns the source and its suffix. `functions` are the library's, such as "Send" and "Send_c"."""
    large_forms = {name[:-2] for name in functions if name.endswith("_c") and binding == "large"}
    language = Fortran(binding) if binding in FORTRAN_BINDINGS else C(large_forms)
    draw = random.Random(seed)
    script = re.sub(r"^#.*\n", "", SCRIPT.read_text(), flags=re.M)
    for name, choices in {"COUNT": range(2, 13), "TAG": range(2, 30000), "RANK": range(3)}.items():
        script = script.replace(f"RANDOM_{name}", str(draw.choice(choices)))
    variables, *paragraphs = script.strip().split("\n\n")
    declarations = [language.declare(kind, name) for kind, *names in map(str.split, variables.splitlines())
                    for name in names if kind != "Session" or "Session_init" in functions]
    writer = Writer(language)
    statements = [writer.line(line) for paragraph in paragraphs for form in forms_of(paragraph)
                  if set(re.findall(r"\b([A-Z][a-z]\w*)\(", form)) <= functions
                  for line in ["for 256: in[step] = -1", *form.splitlines()]]
    return language.program(declarations, statements), language.suffix
