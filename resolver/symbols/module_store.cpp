#include "resolver/symbols/module_store.hpp"

#include <map>
#include <mutex>

#include "resolver/symbols/file_symbolizer.hpp"

namespace mpiprof {
namespace {

/// All that the finder's answer can depend on. An unwinder asks before the evidence is complete, and its
/// answer must not be reused for a later question that knows more.
std::string question_about(const Module& module) {
    std::string key = module.build_id + ' ' + module.kernel.release + ' ' + module.path + '\0';
    const auto add = [&](auto number) { key += std::to_string(static_cast<std::uint64_t>(number)) + ' '; };
    add(module.kind);
    add(module.saved_copy.empty());
    add(module.segments.size());
    if (module.stamp) {
        add(module.stamp->size);
        add(module.stamp->modified_ns);
        add(module.stamp->code_hash);
    } else if (module.build_id.empty()) {
        add(module.evidence.profiled_ns.value_or(0));
        add(module.evidence.entries.size());
        for (const MappedExtent& extent : module.evidence.extents) {
            add(extent.offset);
            add(extent.size);
        }
    }
    return key;
}

bool lacks_nothing(const ModuleFiles& files) {
    return files.code && files.debug && files.debug->has_dwarf() &&
           (files.supplement || !files.debug->supplement_link());
}

}  // namespace

struct ModuleStore::State {
    struct Answer {
        std::mutex finding;
        std::optional<ModuleFiles> files;
    };

    SymbolSearch search;
    Progress& progress;
    FileFinder finder{search, progress};
    std::mutex asking{};
    std::map<std::pair<std::string, Reach>, Answer> answers{};
    std::map<std::string, std::shared_ptr<FileSymbolizer>> symbolizers{};

    Answer& answer_to(const Module& module, Reach reach) {
        const std::lock_guard lock{asking};
        return answers[{question_about(module), reach}];
    }
};

ModuleStore::ModuleStore(const SymbolSearch& search, Progress& progress)
    : state_{new State{search, progress}} {
    require_references(search);
}

ModuleStore::~ModuleStore() = default;

const ModuleFiles& ModuleStore::files(const Module& module, Reach reach) {
    if (reach == Reach::servers) {
        State::Answer& local = state_->answer_to(module, Reach::local);
        const std::lock_guard lock{local.finding};
        if (local.files && lacks_nothing(*local.files)) return *local.files;
    }
    State::Answer& answer = state_->answer_to(module, reach);
    const std::lock_guard lock{answer.finding};
    if (!answer.files) answer.files = state_->finder.find(module, reach);
    return *answer.files;
}

std::shared_ptr<FileSymbolizer> ModuleStore::symbolizer(const Module& module) {
    {
        const std::lock_guard lock{state_->asking};
        const auto kept = state_->symbolizers.find(question_about(module));
        if (kept != state_->symbolizers.end()) return kept->second;
    }
    auto made = std::make_shared<FileSymbolizer>(files(module, Reach::local), search());
    keep(module, made);
    return made;
}

void ModuleStore::keep(const Module& module, std::shared_ptr<FileSymbolizer> symbolizer) {
    const std::lock_guard lock{state_->asking};
    state_->symbolizers[question_about(module)] = std::move(symbolizer);
}

const FileFinder& ModuleStore::finder() const {
    return state_->finder;
}

const SymbolSearch& ModuleStore::search() const {
    return state_->search;
}

Progress& ModuleStore::progress() const {
    return state_->progress;
}

}  // namespace mpiprof
