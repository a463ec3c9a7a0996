#include "wrappers/watch/open_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// Less is not worth a list of the descriptors, until more has come.
constexpr std::int64_t least_listed_bytes = 16 << 10;
constexpr std::int64_t least_listed_calls = 64;
constexpr std::size_t most_listed_descriptors = 1024;

/// While MPI starts, less is taken for its own reading of /sys and of its settings.
constexpr std::int64_t most_bytes_of_startup = 1 << 20;

/// A file's times are those of the last timer tick.
constexpr std::int64_t file_time_step_ns = 10'000'000;

/// A plain stat would make a network file system write the file's data out.
struct statx cached_facts(const std::filesystem::path& file) {
    struct statx facts {};
    statx(AT_FDCWD, file.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MTIME | STATX_SIZE, &facts);
    return facts;
}

std::int64_t bytes_of(const Transfers& transfers) {
    return transfers[inward].bytes + transfers[outward].bytes;
}

bool is_file_name(std::string_view name) {
    if (name.starts_with("/dev/shm/")) return true;
    return name.starts_with('/') && !name.starts_with("/dev/") && !name.starts_with("/proc/") &&
           !name.starts_with("/sys/") && !name.starts_with("/memfd:");
}

bool allows(const OpenFile& file, Direction direction) {
    return file.is_file && (file.flags & O_ACCMODE) != (direction == inward ? O_WRONLY : O_RDONLY);
}

bool gives_endless_bytes(std::string_view name) {
    return name == "/dev/zero" || name == "/dev/urandom" || name == "/dev/random";
}

std::int64_t proven_bytes(const CountedTransfers& counted, const DescriptorChanges& changes,
                          Direction direction) {
    const TransferCounts& all = counted.all[direction];
    return std::min(all.bytes, std::max(changes.moved_bytes[direction], all.disk_bytes));
}

std::int64_t calls_for(std::int64_t bytes, const TransferCounts& all) {
    return all.bytes == 0 ? 0 : portion_of(all.calls, bytes, all.bytes);
}

}  // namespace

bool is_named_pipe(const std::filesystem::path& file) {
    return S_ISFIFO(cached_facts(file).stx_mode);
}

std::optional<OpenFile> open_file_of(const std::filesystem::path& process, int descriptor) {
    const std::string number = std::to_string(descriptor);
    const std::filesystem::path link = process.native() + "/fd/" + number;
    std::error_code closed;
    OpenFile file{.name = std::filesystem::read_symlink(link, closed)};
    if (closed) return std::nullopt;
    if (constexpr std::string_view deleted = " (deleted)"; file.name.ends_with(deleted))
        file.name.resize(file.name.size() - deleted.size());
    if (!is_file_name(file.name)) return file;
    const struct statx cached = cached_facts(link);
    if (S_ISFIFO(cached.stx_mode)) return file;
    file.is_file = true;
    file.written_ns = cached.stx_mtime.tv_sec * 1'000'000'000 + cached.stx_mtime.tv_nsec;
    file.size = static_cast<std::int64_t>(cached.stx_size);
    KernelFile facts{process.native() + "/fdinfo/" + number};
    const std::string_view text = facts.text();
    file.flags = static_cast<int>(number_after("flags:", text, 8).value_or(0));
    file.position = number_after("pos:", text).value_or(0);
    return file;
}

bool shows_mpi_sockets(const CountedTransfers& counted, const DescriptorChanges& changes) {
    const auto unproven = [&](Direction direction) {
        return counted.all[direction].bytes -
               std::max(proven_bytes(counted, changes, direction), counted.quiet_bytes[direction]);
    };
    const TransferSetting& setting = counted.setting;
    if (setting.calls_mpi_io) return false;
    if (setting.mpi_ns > setting.wall_ns / 10 * 9)
        return unproven(inward) + unproven(outward) >= least_listed_bytes;
    return setting.mpi_ns > 0 && !changes.may_hide_writes && unproven(outward) >= least_listed_bytes;
}

FileTraffic traffic_of_files(const CountedTransfers& counted, const DescriptorChanges& changes,
                             bool mpi_uses_sockets) {
    const auto& [all, quiet_bytes, setting] = counted;
    std::array likely{all[inward].bytes, all[outward].bytes};
    if (mpi_uses_sockets) likely = quiet_bytes;
    if (changes.has_other_source || setting.waits_for_channel) likely = {};

    const bool hides_writes = changes.may_hide_writes || setting.waits_for_file || setting.calls_mpi_io;
    const std::int64_t written =
        std::max(proven_bytes(counted, changes, outward), hides_writes ? likely[outward] : 0);
    // What went into a pipe has most likely come out of it.
    const std::int64_t piped = std::max<std::int64_t>(likely[outward] - written, 0);
    const std::int64_t read = std::max(proven_bytes(counted, changes, inward), likely[inward] - piped);
    return {read, written, calls_for(read, all[inward]), calls_for(written, all[outward])};
}

OpenFiles::OpenFiles(std::filesystem::path process, const Transfers& counts)
    : process_{std::move(process)}, descriptors_{list()}, counts_{counts} {
    for (const auto& [number, file] : descriptors_) inherited_.insert(file.name);
}

std::map<int, OpenFile> OpenFiles::list() const {
    std::map<int, OpenFile> files;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry{process_ / "fd", gone}, end;
         entry != end && files.size() < most_listed_descriptors; entry.increment(gone)) {
        const int number = parse_integer<int>(entry->path().filename().native()).value_or(-1);
        if (std::optional<OpenFile> file = open_file_of(process_, number))
            files.emplace(number, std::move(*file));
    }
    return files;
}

/// A library's pipe to itself has both ends here.
bool OpenFiles::has_other_source() const {
    std::map<std::string_view, int> pipe_ends;
    for (const auto& [number, file] : descriptors_) {
        if (gives_endless_bytes(file.name)) return true;
        if (file.name.starts_with("pipe:") && !inherited_.contains(file.name)) ++pipe_ends[file.name];
    }
    return std::ranges::any_of(pipe_ends, [](const auto& pipe) { return pipe.second == 1; });
}

DescriptorChanges OpenFiles::find_changes() {
    DescriptorChanges changes{.has_other_source = has_other_source()};
    std::map<int, OpenFile> before = std::exchange(descriptors_, list());
    changes.has_other_source = changes.has_other_source || has_other_source();
    const std::int64_t since_ns =
        since_epoch_ns(std::exchange(unsettled_since_, std::chrono::steady_clock::now())) - file_time_step_ns;
    std::int64_t longest_move = 0;
    for (const auto& [number, file] : descriptors_) {
        const auto earlier = before.find(number);
        const bool is_known = earlier != before.end() && earlier->second.name == file.name;
        const std::int64_t moved = std::abs(file.position - (is_known ? earlier->second.position : 0));
        const bool has_grown = is_known ? file.size > earlier->second.size : file.size == file.position;
        if (is_known) before.erase(earlier);
        const bool has_changed = allows(file, outward) && file.written_ns >= since_ns;
        const Direction direction = has_changed || !allows(file, inward) ? outward : inward;
        changes.moved_bytes[direction] += moved;
        // pwrite and pread leave the position where it is, and a file that is rewritten has it anywhere.
        const bool is_written = has_changed && (moved == 0 || !has_grown);
        const bool may_be_read =
            file.is_file && !allows(file, outward) && file.position == 0 && !inherited_.contains(file.name);
        changes.may_hide_writes = changes.may_hide_writes || is_written;
        if (moved > longest_move || ((is_written || may_be_read) && longest_move == 0)) busiest_ = file.name;
        longest_move = std::max(longest_move, moved);
    }
    for (const auto& [number, closed] : before)
        changes.may_hide_writes = changes.may_hide_writes || allows(closed, outward);
    return changes;
}

void OpenFiles::settle(FileTraffic& sum) {
    if (bytes_of(unsettled_.all) == 0) return;
    const CountedTransfers counted = std::exchange(unsettled_, {});
    const DescriptorChanges changes = find_changes();
    mpi_uses_sockets_ = mpi_uses_sockets_ || shows_mpi_sockets(counted, changes);
    const FileTraffic more = traffic_of_files(counted, changes, mpi_uses_sockets_);
    sum = {sum.read_bytes + more.read_bytes, sum.written_bytes + more.written_bytes, sum.reads + more.reads,
           sum.writes + more.writes};
    uses_files_ = 2 * (more.read_bytes + more.written_bytes) > bytes_of(counted.all);
}

bool OpenFiles::has_put_off_much() const {
    return bytes_of(unsettled_.all) >= least_listed_bytes;
}

TransferCounts OpenFiles::take_counts(const Transfers& counts, const TransferSetting& setting) {
    TransferCounts passed;
    for (const Direction direction : {inward, outward}) {
        for (const auto count :
             {&TransferCounts::bytes, &TransferCounts::calls, &TransferCounts::disk_bytes}) {
            const std::int64_t more =
                std::max<std::int64_t>(counts[direction].*count - counts_[direction].*count, 0);
            unsettled_.all[direction].*count += more;
            passed.*count += more;
        }
        if (setting.mpi_ns == 0)
            unsettled_.quiet_bytes[direction] += counts[direction].bytes - counts_[direction].bytes;
    }
    counts_ = counts;
    if (passed.calls == 0) return passed;
    TransferSetting& sum = unsettled_.setting;
    sum = {.wall_ns = sum.wall_ns + setting.wall_ns,
           .mpi_ns = sum.mpi_ns + setting.mpi_ns,
           .waits_for_file = sum.waits_for_file || setting.waits_for_file,
           .waits_for_channel = sum.waits_for_channel || setting.waits_for_channel,
           .calls_mpi_io = sum.calls_mpi_io || setting.calls_mpi_io};
    return passed;
}

/// The lists may cost a rank 0.5% while it may be using files, and else 0.05%.
void OpenFiles::settle_if_due(Moment now, FileTraffic& sum) {
    constexpr std::chrono::milliseconds longest_pause{250};
    const auto& [all, quiet_bytes, setting] = unsettled_;
    if (bytes_of(all) < least_listed_bytes && all[inward].calls + all[outward].calls < least_listed_calls)
        return;
    const bool is_promising = uses_files_ || setting.calls_mpi_io ||
                              quiet_bytes[inward] + quiet_bytes[outward] >= least_listed_bytes;
    if (now - last_list_ <
        std::min<Moment::duration>(list_cost_ * (is_promising ? 200 : 2000), longest_pause))
        return;
    last_list_ = std::chrono::steady_clock::now();
    settle(sum);
    list_cost_ = std::chrono::steady_clock::now() - last_list_;
}

FileCalls OpenFiles::add_traffic(const Transfers& counts, const TransferSetting& setting, Moment now,
                                 FileTraffic& sum) {
    if (setting.is_starting && !setting.waits_for_file &&
        bytes_of(counts) - bytes_of(counts_) < most_bytes_of_startup) {
        skip_to(counts);
        return {};
    }
    const TransferCounts passed = take_counts(counts, setting);
    settle_if_due(now, sum);
    return uses_files_ || passed.disk_bytes > 0
               ? FileCalls{passed.calls, std::max(passed.bytes, passed.disk_bytes)}
               : FileCalls{};
}

void OpenFiles::skip_to(const Transfers& counts) {
    counts_ = counts;
    unsettled_since_ = std::chrono::steady_clock::now();
}

}  // namespace mpiprof
