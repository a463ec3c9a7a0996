// mpiprof's resolver as a library: addresses to names, and profiles to costs by function.
// This is its only installed header. Later releases add to it, and change nothing in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

/// Both functions throw a std::runtime_error, with cause and remedy, for an input that cannot be read.
namespace mpiprof::api {

/// Where to look for names, beside the files themselves and the installed debug files.
struct Search {
    std::vector<std::string> debug_dirs{};
    std::vector<std::string> packages{};
    std::string sysroot{};
};

struct Frame {
    std::string function;  ///< demangled; empty where not known
    std::string file;
    std::uint32_t line = 0;
    bool code_match = false;  ///< the name comes from equal code in another build
};

/// For each ELF address of the file: its frames, innermost first.
std::vector<std::vector<Frame>> symbolize(const std::string& file,
                                          const std::vector<std::uint64_t>& addresses,
                                          const Search& search = {});

/// As in `mpiprof report --format=json`.
struct FunctionCost {
    std::string name;
    std::string module;
    std::string file;
    std::uint32_t line = 0;
    std::string named_by;
    bool verified = false;
    std::int64_t self = 0;
    std::optional<std::int64_t> total;
};

struct Costs {
    std::string metric;
    std::string unit;
    std::int64_t total = 0;
    std::vector<FunctionCost> functions;  ///< by falling self cost
    std::vector<std::string> warnings;
};

/// The first metric of a run directory or of profilers' own files, summed over ranks.
Costs read_costs(const std::vector<std::string>& inputs, const Search& search = {});

}  // namespace mpiprof::api

#pragma GCC visibility pop
