#include "resolver/import/mapped_modules.hpp"

#include "resolver/import/profile_file.hpp"

namespace mpiprof {

MappedModules list_mapped_modules(const RankFiles& files) {
    Recording recording;
    ReadOutcome outcome;
    for (const std::string& path : files.paths) {
        read_profile_file(path, path, {.keeps_idle_modules = true}, recording, outcome);
    }
    Profile tables;
    std::move(recording.tables).move_into(tables);
    if (tables.modules.empty() && !outcome.unreadable.empty()) throw Error{outcome.unreadable.front()};

    MappedModules mapped{.rank = files.number, .host = recording.rank.host, .warnings = recording.warnings};
    mapped.warnings.insert(mapped.warnings.end(), outcome.unreadable.begin(), outcome.unreadable.end());
    for (Module& module : tables.modules) {
        if (module.kind == ModuleKind::file) mapped.modules.push_back(std::move(module));
    }
    return mapped;
}

}  // namespace mpiprof
