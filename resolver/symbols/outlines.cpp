#include "resolver/symbols/outlines.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "resolver/elf/call_frames.hpp"
#include "resolver/elf/plt.hpp"

namespace mpiprof {
namespace {

std::vector<AddressRange> read_outlines(const std::string& path) {
    try {
        const std::shared_ptr<const ElfFile> file = ElfFile::open(path);
        std::vector<AddressRange> outlines = function_ranges(*file);
        for (const Section& section : file->sections()) {
            if (!is_plt(section)) continue;  // where one outline covers all stubs
            std::erase_if(outlines, [&](AddressRange range) {
                return value(range.begin) - value(section.address) < section.size;
            });
        }
        return outlines;
    } catch (const Error&) {
        return {};
    }
}

class FrameOutliner final : public Outliner {
public:
    std::optional<AddressRange> around(const Module& module, ElfAddress address) const override {
        const std::lock_guard lock{mutex_};
        const auto [entry, is_new] = by_path_.try_emplace(module.path);
        if (is_new) entry->second = read_outlines(module.path);
        return range_around(entry->second, address);
    }

private:
    mutable std::mutex mutex_;
    mutable std::map<std::string, std::vector<AddressRange>> by_path_;
};

}  // namespace

std::unique_ptr<Outliner> make_frame_outliner() {
    return std::make_unique<FrameOutliner>();
}

bool joined_code_holds(const Profile& profile, const Symbols& symbols) {
    Table<Module, bool> ran_from_path;
    for (const ModuleId id : profile.modules.ids()) {
        ran_from_path.add(
            std::ranges::any_of(symbols.modules[id].candidates, [&](const Candidate& candidate) {
                return candidate.accepted && candidate.path == profile.modules[id].path;
            }));
    }
    const auto function_at = [&](LocationId id) { return symbols.locations[id].frames.back().function; };
    return std::ranges::all_of(profile.joined, [&](const JoinedCode& code) {
        return ran_from_path[profile.locations[code.first].module] &&
               function_at(code.first) == function_at(code.last);
    });
}

}  // namespace mpiprof
