#include "launcher/commands/symbol_options.hpp"

#include "wrappers/message/problem.hpp"

namespace mpiprof {

OptionGroup symbol_options() {
    return {"Names",
            {{"debug-dir", "DIR",
              "search this folder, at any depth, for unstripped libraries and debug files", 0, true},
             {"package", "FILE", "take debug files from this .deb, .ddeb, .rpm or tar, without installing it",
              0, true},
             {"sysroot", "DIR", "the root of the machine that the profile came from"},
             {"path-map", "OLD=NEW", "look under NEW for the files that ran from OLD", 0, true},
             {"match-with", "FILE", "name stripped code from this other build or static archive", 0, true},
             {"no-match", "", "never name stripped code by matching it with another build"},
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
