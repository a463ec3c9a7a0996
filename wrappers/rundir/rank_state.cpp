#include "wrappers/rundir/rank_state.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>

#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {
namespace {

// The numbers of each struct, in the order of its LIST.

auto numbers_in(OpenOperation& item) {
    return std::tie(item.need, item.peer, item.tag, item.members, item.communicator, item.channel,
                    item.number);
}

auto numbers_in(ThreadSnapshot& item) {
    return std::tie(item.tid, item.activity, item.call_ns, item.is_polling, item.has_unknown_operations,
                    item.is_stack_whole);
}

auto numbers_in(CommunicatorState& item) {
    return std::tie(item.identity, item.collectives, item.made_at);
}

auto numbers_in(SentMessages& item) {
    return std::tie(item.peer, item.channel, item.count);
}

auto numbers_in(RankState& item) {
    return std::tie(item.taken_ns, item.request_ns, item.running_ns, item.quiet_ns, item.idle_ns,
                    item.world_size, item.is_finalized, item.has_free_thread, item.has_unseen_messages,
                    item.has_overflowed);
}

auto numbers_in(CodePlace& item) {
    return std::tie(item);
}

template <class Item>
std::string pack_items(std::vector<Item> items) {
    std::vector<std::int64_t> numbers;
    const auto append = [&](auto... fields) { (numbers.push_back(static_cast<std::int64_t>(fields)), ...); };
    for (Item& item : items) std::apply(append, numbers_in(item));
    return pack_numbers(numbers);
}

Error damaged_state() {
    return Error{{.what = "the state of the rank cannot be read"}};
}

template <class Item>
std::vector<Item> unpack_items(std::string_view field) {
    constexpr std::size_t width = std::tuple_size_v<decltype(numbers_in(std::declval<Item&>()))>;
    const std::optional<std::vector<std::int64_t>> numbers = unpack_numbers(field);
    if (!numbers || numbers->size() % width != 0) throw damaged_state();
    std::vector<Item> items(numbers->size() / width);
    auto next = numbers->begin();
    const auto take = [&]<class... Fields>(Fields&... fields) {
        ((fields = static_cast<Fields>(*next++)), ...);
    };
    for (Item& item : items) std::apply(take, numbers_in(item));
    return items;
}

template <class Item>
Item unpack_item(std::string_view field) {
    std::vector<Item> items = unpack_items<Item>(field);
    if (items.size() != 1) throw damaged_state();
    return std::move(items.front());
}

/// So that sums and differences of times cannot overflow.
void check_times(std::initializer_list<std::int64_t> times) {
    if (std::min(times) < 0 || std::max(times) > INT64_MAX / 2) throw damaged_state();
}

ThreadSnapshot parse_thread(const RecordLine& line) {
    auto thread = unpack_item<ThreadSnapshot>(line.text(0));
    thread.call = line.text(1);
    thread.operations = unpack_items<OpenOperation>(line.text(2));
    thread.stack = unpack_items<CodePlace>(line.text(3));
    thread.file = line.text(4);
    check_times({thread.call_ns});
    if (thread.activity > ThreadActivity::stopped) thread.activity = ThreadActivity::unknown;
    for (OpenOperation& operation : thread.operations) {
        if (operation.need > Need::some_members) operation.need = Need::unknown;
    }
    return thread;
}

}  // namespace

void add_rank_state(Record& measured, const RankState& state) {
    for (const ThreadSnapshot& thread : state.threads) {
        measured.add("thread-state", {pack_items(std::vector{thread}), thread.call,
                                      pack_items(thread.operations), pack_items(thread.stack), thread.file});
    }
    std::vector<std::string> fields{pack_items(std::vector{state}), pack_items(state.requests),
                                    pack_items(state.sent), pack_items(state.communicators)};
    for (const CommunicatorState& communicator : state.communicators) fields.push_back(communicator.made_by);
    // It comes last, so that a record which is cut has no state that lacks a thread.
    measured.add("rank-state", std::move(fields));
}

std::optional<RankState> parse_rank_state(const Record& measured) {
    const RecordLine* const line = measured.find("rank-state");
    if (line == nullptr) return std::nullopt;
    auto state = unpack_item<RankState>(line->text(0));
    check_times({state.taken_ns, state.running_ns, state.quiet_ns, state.idle_ns});
    state.requests = unpack_items<OpenOperation>(line->text(1));
    state.sent = unpack_items<SentMessages>(line->text(2));
    state.communicators = unpack_items<CommunicatorState>(line->text(3));
    for (std::size_t field = 4; CommunicatorState & communicator : state.communicators)
        communicator.made_by = line->text(field++);
    for (const RecordLine& other : measured.lines) {
        if (other.key == "thread-state") state.threads.push_back(parse_thread(other));
    }
    if (state.threads.empty()) throw damaged_state();
    return state;
}

std::optional<RankState> read_rank_state(const std::filesystem::path& run, RankNumber rank) {
    try {
        const std::optional<Record> measured = read_measured(rank_folder(run, rank), nullptr);
        return measured ? parse_rank_state(*measured) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<std::int64_t> request_states(const std::filesystem::path& run) {
    if (utimensat(AT_FDCWD, run_record_path(run).c_str(), nullptr, 0) != 0) return std::nullopt;
    return last_request_ns(run, true);
}

bool has_answered(const std::filesystem::path& run, RankNumber rank, std::int64_t request_ns) {
    const std::optional<RankState> state = read_rank_state(run, rank);
    if (state && state->request_ns >= request_ns) return true;
    const RankFolder folder = rank_folder(run, rank);
    return read_rank_end(folder) || (!state && read_rank_start(folder).value_or(RankStart{}).skipped);
}

std::optional<std::int64_t> last_request_ns(const std::filesystem::path& run, bool asks_server) {
    struct statx status {};
    const int flags = asks_server ? AT_STATX_FORCE_SYNC : AT_STATX_SYNC_AS_STAT;
    if (statx(AT_FDCWD, run_record_path(run).c_str(), flags, STATX_MTIME, &status) != 0) return std::nullopt;
    return status.stx_mtime.tv_sec * 1'000'000'000 + status.stx_mtime.tv_nsec;
}

std::chrono::milliseconds request_interval(std::size_t ranks) {
    return std::chrono::milliseconds{std::clamp<std::size_t>(ranks, 1000, 30'000)};
}

std::chrono::milliseconds time_for_answers(std::size_t ranks) {
    return request_interval(ranks) + std::chrono::seconds{4};
}

}  // namespace mpiprof
