#include "resolver/symbols/outlines.hpp"

#include <mutex>
#include <unordered_map>

#include "resolver/elf/call_frames.hpp"
#include "resolver/elf/plt.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

struct OutlinedFile {
    std::shared_ptr<const ElfFile> file;
    CallFrames frames{frame_sections(*file)};
};

class FrameOutliner final : public Outliner {
public:
    explicit FrameOutliner(OpenedFiles& files) : files_{files} {}

    std::optional<AddressRange> around(const Module& module, ElfAddress address) const override {
        const std::optional<OutlinedFile>& outlined = file_at(module.path);
        // One description covers all stubs.
        if (!outlined || lies_in_plt(*outlined->file, address)) return std::nullopt;
        return outlined->frames.range_at(address);
    }

private:
    const std::optional<OutlinedFile>& file_at(const std::string& path) const {
        const std::lock_guard lock{mutex_};
        const auto [entry, is_new] = by_path_.try_emplace(path);
        try {
            if (is_new) entry->second = OutlinedFile{files_.keep(path)};
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its instructions stay apart
        }
        return entry->second;
    }

    OpenedFiles& files_;
    mutable std::mutex mutex_;
    mutable std::unordered_map<std::string, std::optional<OutlinedFile>> by_path_;
};

}  // namespace

std::unique_ptr<Outliner> make_frame_outliner(OpenedFiles& files) {
    return std::make_unique<FrameOutliner>(files);
}

}  // namespace mpiprof
