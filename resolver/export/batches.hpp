// Sorts the inputs of `resolve` into what is symbolized together: each run, and the loose files of each tool.
#pragma once

#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

struct BatchFile {
    std::string path;
    RankNumber rank = 0;
    std::string name;  ///< for what is written from it: its own, and more where that tells too little
};

struct Batch {
    std::string tool;                 ///< as FileFormat::tool; empty where no file is a profile
    std::string run_name;             ///< empty for loose files
    std::vector<std::string> inputs;  ///< for load_profile
    std::vector<BatchFile> files;     ///< the readable ones, by rising rank
};

/// Throws an Error for an input that is missing or foreign. `warnings` gets what was left out of a folder.
std::vector<Batch> make_batches(const std::vector<std::string>& names, std::vector<Problem>& warnings);

}  // namespace mpiprof
