#include "resolver/debuginfo/file_finder.hpp"

#include <filesystem>

#include "resolver/debuginfo/file_search.hpp"
#include "resolver/debuginfo/remedy/advice.hpp"
#include "resolver/debuginfo/sources/debuginfod.hpp"
#include "resolver/debuginfo/sources/user_files.hpp"

namespace mpiprof {
namespace {

using Artifact = DebuginfodServers::Artifact;

/// Where a debug file says that its dwz file lies: beside it, or in the profiled machine's debug tree.
Leads supplement_link_leads(const ElfFile& debug, const std::string& link, const SymbolSearch& search) {
    std::error_code ignored;
    const auto folder = std::filesystem::weakly_canonical(debug.path(), ignored).parent_path();
    Leads leads;
    for (std::string& path :
         link.starts_with('/') ? system_paths(search, link) : std::vector{(folder / link).string()}) {
        leads.push_back({std::move(path), "its link"});
    }
    return leads;
}

}  // namespace

struct FileFinder::State {
    SymbolSearch search;
    UserFiles user_files;
    std::unique_ptr<DebuginfodServers> servers;
    Distribution distribution{search.sysroot};
    OpenedFiles originals;

    State(SymbolSearch asked, Progress& progress)
        : search{std::move(asked)},
          user_files{search, progress},
          servers{DebuginfodServers::from_environment(progress)} {}

    /// The sources of the code come first: it has the build-id, debuglink and soname that lead further.
    void search_locally(FileSearch& file_search) const {
        const Wanted& wanted = file_search.wanted();
        const auto ask = [&](Leads (*source)(const Wanted&)) {
            if (!file_search.is_complete()) file_search.consider(source(wanted));
        };
        const auto ask_user_files = [&](Leads (UserFiles::*source)(const Wanted&) const) {
            if (!file_search.is_complete()) file_search.consider((user_files.*source)(wanted));
        };
        ask(own_file_leads);
        ask(vdso_leads);
        if (wanted.code == nullptr && wanted.build_id.empty()) ask_user_files(&UserFiles::by_likeness);
        ask_user_files(&UserFiles::by_functions);
        ask_user_files(&UserFiles::by_build_id);
        ask(build_id_tree_leads);
        ask(perf_cache_leads);
        ask(kernel_image_leads);
        ask(debug_link_leads);
        ask_user_files(&UserFiles::by_likeness);
        ask_user_files(&UserFiles::useless_packages);
        ask(mini_debuginfo_leads);
    }

    void search_servers(FileSearch& file_search) const {
        const Wanted& wanted = file_search.wanted();
        if (!file_search.has_dwarf()) file_search.consider(servers->fetch(wanted, Artifact::debuginfo));
        if (wanted.code == nullptr && wanted.module.kind == ModuleKind::file) {
            file_search.consider(servers->fetch(wanted, Artifact::executable));
        }
    }

    void search_supplement(FileSearch& file_search, bool may_download) const {
        const auto link = file_search.has_dwarf() ? file_search.debug()->supplement_link() : std::nullopt;
        if (!link) return;
        const Wanted wanted{file_search.wanted().module, search, link->build_id};
        for (const Leads& leads :
             {user_files.by_build_id(wanted), supplement_link_leads(*file_search.debug(), link->path, search),
              build_id_tree_leads(wanted)}) {
            if (file_search.consider_supplement(leads, link->build_id)) return;
        }
        if (may_download)
            file_search.consider_supplement(servers->fetch(wanted, Artifact::debuginfo), link->build_id);
    }
};

FileFinder::FileFinder(SymbolSearch search, Progress& progress)
    : state_{std::make_unique<State>(std::move(search), progress)} {}

FileFinder::~FileFinder() = default;

ModuleFiles FileFinder::find(const Module& module, Reach reach) const {
    if (module.kind == ModuleKind::anonymous || module.kind == ModuleKind::unknown) return {};
    const bool may_download = reach == Reach::servers && state_->servers;

    FileSearch file_search{module, state_->search, state_->originals};
    state_->search_locally(file_search);
    if (may_download) state_->search_servers(file_search);
    state_->search_supplement(file_search, may_download);

    const bool is_complete = file_search.is_complete();
    ModuleFiles files = std::move(file_search).conclude();
    files.warnings = refusal_warnings(module, files);
    if (auto outage = may_download && !is_complete ? state_->servers->outage() : std::nullopt) {
        files.warnings.push_back(std::move(*outage));
    }
    return files;
}

std::string FileFinder::remedy(const Module& module, const ModuleFiles& files, Packages packages) const {
    return naming_remedy(module, files, packages == Packages::searched ? &state_->distribution : nullptr);
}

}  // namespace mpiprof
