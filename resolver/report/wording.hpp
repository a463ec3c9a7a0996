// The words for things in a report, shared by its formats.
#pragma once

#include <string>
#include <string_view>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// Stands for the outer part of stacks that could not be followed to their end.
inline constexpr const char* cut_stacks_name = "[cut stacks]";

std::string_view name_of(NamedBy source);
std::string_view name_of(RankData data);

/// "SIGSEGV"
std::string signal_name(int signal);

/// "code-match", "unverified", both, or nothing: how far a function's name can be trusted.
std::string trust_mark(const Symbols& symbols, FunctionId function);

/// The whole path; empty where it is not known.
std::string source_path(const Symbols& symbols, SourceFileId file);

/// "solver.c:88"; empty where it is not known.
std::string short_source(const Symbols& symbols, SourceFileId file, std::uint32_t line);

/// "libfftw3.so.3.6.10"
std::string short_module(const Profile& profile, ModuleId module);

/// A name for formats that have no other place for its mark: "t3fv_32 [code-match]".
std::string marked_name(const Symbols& symbols, FunctionId function);

}  // namespace mpiprof
