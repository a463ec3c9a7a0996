// The text that names code: kallsyms, JIT maps and lines of backtraces.
#include "resolver/symbols/backtrace_log.hpp"
#include "resolver/symbols/names.hpp"
#include "resolver/symbols/runtime_symbols.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    const std::string_view text = as_text(input);
    parse_kallsyms(text).find(ElfAddress{0x1000});
    parse_jit_map(text).find(ElfAddress{0x1000});
    kallsyms_address(text, "_text");
    parse_backtrace_line(text);
    without_piece_suffix(text);
    parse_outlined(text);
}
