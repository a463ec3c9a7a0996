#include "launcher/job/repeated_input.hpp"

#include <unistd.h>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

RepeatedInput::RepeatedInput() : start_{lseek(STDIN_FILENO, 0, SEEK_CUR)} {}

void RepeatedInput::rewind() const {
    if (start_ >= 0) lseek(STDIN_FILENO, start_, SEEK_SET);
}

void RepeatedInput::explain_failure() const {
    if (start_ >= 0 || isatty(STDIN_FILENO) != 0) return;
    print_problem({.what = "standard input is a pipe, which only the first run could read",
                   .remedy = "if the program reads it, redirect its input from a file: < FILE"});
}

}  // namespace mpiprof
