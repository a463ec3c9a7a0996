// The words for things in a report, shared by its formats.
#pragma once

#include <string>
#include <string_view>

#include "resolver/report/report.hpp"

namespace mpiprof {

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

/// A cost in the report's metric, rounded for reading: "2.03 s", "4.56G".
std::string format_cost(const Report& report, double cost);
std::string format_cost(const Metric& metric, double cost);

/// A cost as a percentage of the report's total.
std::string format_share(const Report& report, Cost cost);

/// "4 ranks on node[1-2], under perf: 8.12 s cpu-clock in 1,616 samples"
std::string describe_job(const Report& report);

/// A name for formats that have no other place for its mark: "t3fv_32 [code-match]".
std::string marked_name(const Symbols& symbols, FunctionId function);

/// "rank 2 computes 2.9 times the mean; the others wait for it in MPI_Barrier at solver.c:88"
std::string describe_imbalance(const Report& report, const Imbalance& imbalance);

}  // namespace mpiprof
