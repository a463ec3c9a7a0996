#include "wrappers/message/problem.hpp"

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>

#include "wrappers/message/words.hpp"

namespace mpiprof {

std::string format_problem(const Problem& problem) {
    std::string text;
    for (const std::string* part : {&problem.what, &problem.cause, &problem.remedy}) {
        for (const std::string_view line : split(*part, '\n')) {
            if (line.empty()) continue;
            text += text.empty() ? "mpiprof: " : "         ";
            text += printable(line) + '\n';
        }
    }
    return text;
}

void print_problem(const Problem& problem) {
    const std::string text = format_problem(problem);
    std::fwrite(text.data(), 1, text.size(), stderr);
}

Error::Error(Problem problem, std::optional<int> status)
    : std::runtime_error{problem.what}, problem_{std::move(problem)}, status_{status} {}

Error usage_error(std::string what, std::string remedy) {
    return Error{{.what = std::move(what), .remedy = std::move(remedy)}, exit_status::usage};
}

std::string system_message(int error_number) {
    return std::generic_category().message(error_number);
}

std::string remedy_for_error(int error_number, std::string usual) {
    switch (error_number) {
        case EMFILE: return "raise the limit on open files: ulimit -n";
        case EFBIG: return "raise the limit on the size of files: ulimit -f";
        default: return usual;
    }
}

}  // namespace mpiprof
