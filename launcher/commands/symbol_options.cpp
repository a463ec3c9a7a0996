#include "launcher/commands/symbol_options.hpp"

#include "wrappers/message/problem.hpp"

namespace mpiprof {

OptionGroup symbol_options() {
    return {
        "Finding function names",
        {{"debug-dir", "DIR",
          "search this folder and its subfolders for debug files and unstripped libraries", 0, true},
         {"package", "FILE",
          "read debug files from this .deb, .ddeb, .rpm or tar file, without installing it", 0, true},
         {"sysroot", "DIR",
          "look for programs and libraries under DIR, a copy of the root folder of the machine that recorded the profile"},
         {"path-map", "OLD=NEW",
          "look in the folder NEW for files that were in the folder OLD during the run", 0, true},
         {"match-with", "FILE",
          "name the functions of a stripped library by comparing its code with this unstripped build or static archive",
          0, true},
         {"no-match", "", "do not name stripped functions by comparing their code with other builds"},
         {"thorough", "", "also look for names in libraries that have under 0.2% of the cost (slower)"}}};
}

SymbolSearch symbol_search(const Options& options) {
    SymbolSearch search{.debug_dirs = options.values("debug-dir"),
                        .packages = options.values("package"),
                        .sysroot = options.value("sysroot").value_or(""),
                        .match_with = options.values("match-with"),
                        .match = !options.has("no-match"),
                        .thorough = options.has("thorough")};
    if (!search.match && !search.match_with.empty()) {
        throw usage_error("--match-with and --no-match contradict each other", "give one of them");
    }
    for (const std::string& mapping : options.values("path-map")) {
        const std::size_t equals = mapping.find('=');
        if (equals == 0 || equals == std::string::npos) {
            throw usage_error(
                "--path-map cannot be '" + mapping + "'",
                "give the old folder and the new, as in --path-map=/scratch/build=/home/me/build");
        }
        search.path_map.push_back({mapping.substr(0, equals), mapping.substr(equals + 1)});
    }
    return search;
}

}  // namespace mpiprof
