// A program that escapes: a shell or env takes mpiprof's variables out before it starts the program.
#pragma once

#include <string>
#include <string_view>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// Whether the program is a shell, env or the like, which unlike an interpreter is never the application.
bool is_mere_starter(std::string_view program);

/// `what`, with the cause and remedy of such an escape.
Problem escaped_program(std::string what);

}  // namespace mpiprof
