#include "resolver/model/costs.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>

#include "resolver/model/encoding.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

/// So many rows stay as they are, since a report reads them several times. Further ranks are packed.
constexpr std::size_t most_unpacked_rows = std::size_t{1} << 19;

/// Beyond this, further ranks go to a temporary file.
constexpr std::size_t cost_memory_limit = std::size_t{256} << 20;

/// A file without a name, so that it vanishes however the process ends.
class SpillFile {
public:
    SpillFile() {
        const char* const folder = std::getenv("TMPDIR");
        std::string pattern = std::string{folder != nullptr ? folder : "/tmp"} + "/mpiprof-costs.XXXXXX";
        descriptor_ = mkstemp(pattern.data());
        if (descriptor_ < 0) fail();
        unlink(pattern.c_str());
    }
    SpillFile(const SpillFile&) = delete;
    SpillFile& operator=(const SpillFile&) = delete;
    ~SpillFile() { close(descriptor_); }

    off_t append(const std::string& bytes) {
        if (pwrite(descriptor_, bytes.data(), bytes.size(), size_) != std::ssize(bytes)) fail();
        return std::exchange(size_, size_ + std::ssize(bytes));
    }

    std::string read(off_t offset, std::size_t size) const {
        std::string bytes(size, '\0');
        if (pread(descriptor_, bytes.data(), size, offset) != std::ssize(bytes)) fail();
        return bytes;
    }

private:
    [[noreturn]] static void fail() {
        throw Error{{.what = "cannot keep the ranks' costs in a temporary file: " + system_message(errno),
                     .remedy = "set TMPDIR to a folder with free space, or report on fewer ranks"}};
    }

    int descriptor_ = -1;
    off_t size_ = 0;
};

}  // namespace

struct CostStore::State {
    struct Entry {
        RankCosts unpacked;
        std::string bytes;  ///< empty where unpacked or spilled
        off_t offset = 0;
        std::size_t size = 0;
    };

    std::mutex mutex;
    std::vector<Entry> entries;
    std::atomic<std::size_t> rows = 0;
    std::size_t in_memory = 0;
    std::unique_ptr<SpillFile> spill;
};

CostStore::CostStore() : state_{std::make_unique<State>()} {}
CostStore::CostStore(CostStore&&) noexcept = default;
CostStore& CostStore::operator=(CostStore&&) noexcept = default;
CostStore::~CostStore() = default;

void CostStore::put(RankId rank, const RankCosts& costs) {
    std::size_t rows = 0;
    for (const Stream& stream : costs) rows += stream.stacks.size() + stream.arcs.size();
    const bool is_packed = (state_->rows += rows) > most_unpacked_rows;
    const std::string bytes = is_packed ? encode(costs) : "";

    const std::scoped_lock lock{state_->mutex};
    if (rank.index >= state_->entries.size()) state_->entries.resize(rank.index + std::size_t{1});
    State::Entry& entry = state_->entries[rank.index];
    state_->in_memory -= entry.bytes.size();
    entry = {.size = bytes.size()};
    if (!is_packed) {
        entry.unpacked = costs;
    } else if (state_->in_memory + entry.size <= cost_memory_limit) {
        entry.bytes = bytes;  // a copy has no spare capacity
        state_->in_memory += entry.size;
    } else {
        if (!state_->spill) state_->spill = std::make_unique<SpillFile>();
        entry.offset = state_->spill->append(bytes);
    }
}

RankCosts CostStore::get(RankId rank) const {
    if (rank.index >= state_->entries.size()) return {};
    const State::Entry& entry = state_->entries[rank.index];
    if (entry.size == 0) return entry.unpacked;
    if (!entry.bytes.empty()) return decode<RankCosts>(entry.bytes);
    return decode<RankCosts>(state_->spill->read(entry.offset, entry.size));
}

}  // namespace mpiprof
