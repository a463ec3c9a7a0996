#include "wrappers/rundir/mpi_record.hpp"

#include <algorithm>
#include <sstream>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

using Numbers = std::vector<std::int64_t>;

/// By MpiArguments.
constexpr std::array<std::string_view, 4> argument_words{"not-read", "unknown-abi", "partly-read", "read"};

constexpr std::size_t numbers_before_sizes = 3;
constexpr std::size_t numbers_of_peer = 7;

/// The sums of all ranks must not overflow. This is 3 years, or 128 PiB.
constexpr std::int64_t largest_amount = std::int64_t{1} << 57;

/// Without the zeros at the end.
Numbers numbers_of(const MpiTraffic& traffic) {
    Numbers numbers{traffic.bytes_sent, traffic.bytes_received, traffic.small_ns};
    numbers.insert(numbers.end(), traffic.sizes.begin(), traffic.sizes.end());
    while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
    return numbers;
}

MpiTraffic traffic_from(Numbers numbers) {
    numbers.resize(numbers_before_sizes + size_classes);
    MpiTraffic traffic{numbers[0], numbers[1], numbers[2]};
    std::copy(numbers.begin() + numbers_before_sizes, numbers.end(), traffic.sizes.begin());
    return traffic;
}

Numbers numbers_of(const std::vector<PeerTraffic>& peers) {
    Numbers numbers;
    for (const auto& [peer, sent, put, got] : peers)
        numbers.insert(numbers.end(),
                       {peer, sent.count, sent.bytes, put.count, put.bytes, got.count, got.bytes});
    return numbers;
}

std::vector<PeerTraffic> peers_from(const Numbers& numbers) {
    std::vector<PeerTraffic> peers;
    for (std::size_t first = 0; first + numbers_of_peer <= numbers.size(); first += numbers_of_peer) {
        const std::int64_t* const n = &numbers[first];
        peers.push_back({n[0], {n[1], n[2]}, {n[3], n[4]}, {n[5], n[6]}});
    }
    return peers;
}

/// The sum of a record's amounts, by which a reader knows that it has them all.
struct AmountCheck {
    std::uint64_t total = 0;
    bool is_plausible = true;

    std::int64_t add(std::optional<std::int64_t> amount) {
        is_plausible = is_plausible && amount >= 0 && amount < largest_amount;
        total += static_cast<std::uint64_t>(amount.value_or(0));
        return amount.value_or(0);
    }

    Numbers add(std::optional<Numbers> amounts) {
        is_plausible = is_plausible && amounts;
        if (!amounts) return {};
        for (const std::int64_t amount : *amounts) add(amount);
        return std::move(*amounts);
    }
};

void add_call_line(Record& record, const std::string& key, const TimedMpiCall& call, AmountCheck& check) {
    std::ostringstream address;
    address << std::hex << call.return_address;
    record.add(key,
               {call.function, address.str(), std::to_string(check.add(call.calls)),
                std::to_string(check.add(call.wall_ns)), pack_numbers(check.add(numbers_of(call.traffic)))});
    for (const auto& [function, file, line, wall_ns] : call.script_calls)
        record.add("script",
                   {function, file, std::to_string(check.add(line)), std::to_string(check.add(wall_ns))});
}

TimedMpiCall parse_call_line(const RecordLine& line, AmountCheck& check) {
    const auto address = line.number<std::uint64_t>(1, 16);
    check.is_plausible = check.is_plausible && address;
    return {.function = line.text(0),
            .return_address = address.value_or(0),
            .is_of_main_thread = line.key == "call",
            .calls = check.add(line.number<std::int64_t>(2)),
            .wall_ns = check.add(line.number<std::int64_t>(3)),
            .traffic = traffic_from(check.add(unpack_numbers(line.text(4))))};
}

MpiArguments parse_arguments(const std::string& word) {
    const auto* const found = std::ranges::find(argument_words, word);
    return found != argument_words.end() ? static_cast<MpiArguments>(found - argument_words.begin())
                                         : MpiArguments::not_read;
}

/// Nothing where the record is damaged. One that announces no total can only be checked line by line.
std::optional<MpiRecord> parse_mpi_record(const Record& record, std::uint32_t pid) {
    AmountCheck check;
    MpiRecord mpi{.pid = pid,
                  .so_far_ns = record.number<std::int64_t>("so-far"),
                  .world_size = record.number<std::uint32_t>("world-size").value_or(0),
                  .world_rank = record.number<std::uint32_t>("world-rank").value_or(0),
                  .arguments = parse_arguments(record.text("arguments")),
                  .peers = peers_from(check.add(unpack_numbers(record.text("peers"))))};
    for (const RecordLine& line : record.lines) {
        if (line.key == "call" || line.key == "thread-call")
            mpi.calls.push_back(parse_call_line(line, check));
        if (AmountCheck unchecked; line.key == "open")
            mpi.open_calls.push_back(parse_call_line(line, unchecked));
        if (line.key == "script" && !mpi.calls.empty()) {
            mpi.calls.back().script_calls.push_back({line.text(0), line.text(1),
                                                     check.add(line.number<std::int64_t>(2)),
                                                     check.add(line.number<std::int64_t>(3))});
        }
    }
    const bool is_whole = record.find("total-follows") != nullptr || record.find("total") != nullptr
                              ? record.number<std::uint64_t>("total") == check.total
                              : !mpi.calls.empty() || record.find("world-size") != nullptr;
    return is_whole && check.is_plausible ? std::optional{std::move(mpi)} : std::nullopt;
}

/// The time that a killed process spent in MPI after its last save would pass for computing.
bool is_stale(const MpiRecord& mpi, std::optional<std::int64_t> wall_ns) {
    return mpi.so_far_ns && wall_ns && *mpi.so_far_ns < *wall_ns - *wall_ns / 10;
}

}  // namespace

void write_mpi_record(const std::filesystem::path& rank_folder, const MpiRecord& mpi) {
    Record record;
    record.add("total-follows", {});
    if (mpi.so_far_ns) record.add_number("so-far", *mpi.so_far_ns);
    if (mpi.world_size > 0) record.add_number("world-size", mpi.world_size);
    if (mpi.world_rank > 0) record.add_number("world-rank", mpi.world_rank);
    record.add_text("arguments", std::string{argument_words[static_cast<std::size_t>(mpi.arguments)]});
    AmountCheck check;
    AmountCheck unchecked;
    for (const TimedMpiCall& call : mpi.calls)
        add_call_line(record, call.is_of_main_thread ? "call" : "thread-call", call, check);
    for (const TimedMpiCall& call : mpi.open_calls) add_call_line(record, "open", call, unchecked);
    if (!mpi.peers.empty()) record.add_text("peers", pack_numbers(check.add(numbers_of(mpi.peers))));
    record.add_number("total", check.total);
    write_record(rank_folder / ("mpi." + std::to_string(mpi.pid) + ".txt"), record);
}

std::vector<MpiRecord> read_mpi_records(const RankFolder& folder, std::optional<std::int64_t> rank_wall_ns) {
    std::vector<MpiRecord> records;
    for (const auto& [pid, file] : folder.process_records("mpi")) {
        std::optional<MpiRecord> mpi = parse_mpi_record(read_record(file).value_or(Record{}), pid);
        if (!mpi) {
            throw Error{
                {.what = "its record of MPI times, mpi.*.txt, is damaged; the report uses samples instead",
                 .remedy = "if the run was copied, copy it again"}};
        }
        if (is_stale(*mpi, rank_wall_ns)) return {};
        records.push_back(std::move(*mpi));
    }
    return records;
}

std::optional<std::uint32_t> read_world_size(const RankFolder& folder) {
    std::optional<std::uint32_t> size;
    for (const auto& [pid, file] : folder.process_records("mpi")) {
        size = std::max(size, read_record(file).value_or(Record{}).number<std::uint32_t>("world-size"));
    }
    return size;
}

}  // namespace mpiprof
