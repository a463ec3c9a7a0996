#include "resolver/model/cost_store.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <type_traits>

#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

/// Beyond this, further ranks go to a temporary file.
constexpr std::size_t cost_memory_limit = std::size_t{256} << 20;

/// Writes each field as a base-128 number; most take one or two bytes.
struct CostPacker {
    std::string bytes;

    template <class Integer>
    void number(Integer field) {
        std::uint64_t rest = static_cast<std::make_unsigned_t<Integer>>(field);
        for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
        bytes += static_cast<char>(rest);
    }
    void length(const auto& items) { number(items.size()); }
};

/// Reads only what CostPacker wrote in this process.
struct CostUnpacker {
    const char* next;

    template <class Integer>
    void number(Integer& field) {
        std::uint64_t whole = 0;
        unsigned shift = 0;
        do {
            whole |= static_cast<std::uint64_t>(*next & 0x7f) << shift;
            shift += 7;
        } while ((*next++ & 0x80) != 0);
        field = static_cast<Integer>(whole);
    }
    void length(auto& items) {
        std::size_t size = 0;
        number(size);
        items.resize(size);
    }
};

/// One description of the layout serves both directions.
void transfer_costs(auto& codec, auto& streams) {
    const auto numbers = [&](auto&... fields) { (codec.number(fields), ...); };
    codec.length(streams);
    for (auto& stream : streams) {
        numbers(stream.pid, stream.tid);
        codec.length(stream.name);
        for (auto& letter : stream.name) numbers(letter);
        codec.length(stream.stacks);
        for (auto& entry : stream.stacks)
            numbers(entry.stack.index, entry.metric.index, entry.cost, entry.samples);
        codec.length(stream.arcs);
        for (auto& arc : stream.arcs) {
            numbers(arc.call_site.index, arc.callee.index, arc.metric.index, arc.inclusive, arc.calls);
        }
    }
}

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
                     .remedy = "set TMPDIR to a folder with room, or report on fewer ranks"}};
    }

    int descriptor_ = -1;
    off_t size_ = 0;
};

}  // namespace

struct CostStore::State {
    struct Entry {
        std::string bytes;  ///< empty where spilled
        off_t offset = 0;
        std::size_t size = 0;
    };

    std::mutex mutex;
    std::vector<Entry> entries;
    std::size_t in_memory = 0;
    std::unique_ptr<SpillFile> spill;
};

CostStore::CostStore() : state_{std::make_unique<State>()} {}
CostStore::CostStore(CostStore&&) noexcept = default;
CostStore& CostStore::operator=(CostStore&&) noexcept = default;
CostStore::~CostStore() = default;

void CostStore::put(RankId rank, const RankCosts& costs) {
    CostPacker packer;
    transfer_costs(packer, costs);

    const std::scoped_lock lock{state_->mutex};
    if (rank.index >= state_->entries.size()) state_->entries.resize(rank.index + std::size_t{1});
    State::Entry& entry = state_->entries[rank.index];
    state_->in_memory -= entry.bytes.size();
    entry = {.size = packer.bytes.size()};
    if (state_->in_memory + entry.size <= cost_memory_limit) {
        entry.bytes = packer.bytes;  // a copy has no spare capacity
        state_->in_memory += entry.size;
    } else {
        if (!state_->spill) state_->spill = std::make_unique<SpillFile>();
        entry.offset = state_->spill->append(packer.bytes);
    }
}

RankCosts CostStore::get(RankId rank) const {
    RankCosts costs;
    if (rank.index >= state_->entries.size()) return costs;
    const State::Entry& entry = state_->entries[rank.index];
    if (entry.size == 0) return costs;
    const std::string spilled = entry.bytes.empty() ? state_->spill->read(entry.offset, entry.size) : "";
    CostUnpacker unpacker{entry.bytes.empty() ? spilled.data() : entry.bytes.data()};
    transfer_costs(unpacker, costs);
    return costs;
}

}  // namespace mpiprof
