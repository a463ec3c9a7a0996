#include "resolver/debuginfo/file_finder.hpp"

#include <filesystem>

#include "resolver/debuginfo/inquiry.hpp"

namespace mpiprof {

struct FileFinder::State {
    SymbolSearch search;
};

FileFinder::FileFinder(SymbolSearch search, Progress&) : state_{new State{std::move(search)}} {}

FileFinder::~FileFinder() = default;

ModuleFiles FileFinder::find(const Module& module, Reach) const {
    if (module.kind == ModuleKind::anonymous || module.kind == ModuleKind::unknown) return {};
    Inquiry inquiry{module, state_->search};
    for (const auto source : {own_file_leads, vdso_leads, kernel_image_leads, build_id_tree_leads,
                              perf_cache_leads, debug_link_leads}) {
        if (!inquiry.is_complete()) inquiry.consider(source(inquiry.wanted()));
    }
    if (const auto link = inquiry.has_dwarf() ? inquiry.debug()->supplement_link() : std::nullopt) {
        std::error_code ignored;
        const auto folder = std::filesystem::weakly_canonical(inquiry.debug()->path(), ignored).parent_path();
        Leads leads = build_id_tree_leads({module, state_->search, link->build_id});
        leads.insert(leads.begin(), {folder / link->path, "its link"});
        inquiry.consider_supplement(leads, link->build_id);
    }
    return std::move(inquiry).conclude();
}

std::string FileFinder::remedy(const Module& module, const ModuleFiles&) const {
    return "give the debug file of " + module.path + " with --package or --debug-dir";
}

}  // namespace mpiprof
