#include "wrappers/tools/valgrind_log.hpp"

namespace mpiprof {
namespace {

/// What follows `phrase` on its line.
std::optional<std::string> rest_of_line(std::string_view log, std::string_view phrase) {
    const std::size_t start = log.find(phrase);
    if (start == std::string_view::npos) return std::nullopt;
    const std::string_view rest = log.substr(start + phrase.size());
    return std::string{rest.substr(0, rest.find('\n'))};
}

Problem unreadable_dwarf(std::string_view log) {
    const bool is_dwarf5 = rest_of_line(log, "unhandled dwarf2 abbrev form").has_value();
    return {.what = "valgrind gave up on the debug information of the program or a library, and ended it",
            .cause = is_dwarf5 ? "valgrind before 3.20 cannot read the DWARF 5 that clang writes" : "",
            .remedy = "compile with -gdwarf-4, or use a newer valgrind, or --tool=perf"};
}

Problem unknown_instruction(std::string_view log) {
    const std::string bytes = rest_of_line(log, "unhandled instruction bytes: ").value_or("");
    const bool is_avx512 = bytes.starts_with("0x62 ");
    return {.what = is_avx512 ? "valgrind cannot run AVX-512 instructions, and raised SIGILL at one"
                              : "valgrind met an instruction that it does not know, and raised SIGILL",
            .remedy = is_avx512 ? "compile with -march=x86-64-v3 or -mno-avx512f, or use --tool=perf"
                                : "compile without -march=native, or use --tool=perf"};
}

}  // namespace

std::optional<ValgrindTrouble> recognise_valgrind_trouble(std::string_view log) {
    if (rest_of_line(log, "Possibly corrupted debuginfo file")) return {{unreadable_dwarf(log), true}};
    // The decoder's own complaint: ud2, which is meant to raise SIGILL, causes none.
    if (rest_of_line(log, "unhandled instruction")) return {{unknown_instruction(log), false}};
    for (const std::string_view phrase : {"the 'impossible' happened", "Assertion '", "out of memory:"}) {
        const std::optional<std::string> rest = rest_of_line(log, phrase);
        if (!rest) continue;
        return {{{.what = "valgrind itself failed, and ended the program",
                  .cause = std::string{phrase} + *rest + "\nvalgrind.log.* in the rank's folder has the rest",
                  .remedy = "use a newer valgrind, or --tool=perf"},
                 true}};
    }
    return std::nullopt;
}

}  // namespace mpiprof
