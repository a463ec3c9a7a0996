#include "resolver/analysis/time/main_thread.hpp"

#include <algorithm>
#include <cmath>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// `words` have a space before and after each.
bool has_word(std::string_view words, std::string_view word) {
    return words.find(' ' + std::string{word} + ' ') != std::string_view::npos;
}

Doing doing_in_libc(std::string_view function) {
    const std::string_view name = plain_libc_name(function);
    if (has_word(
            " read write pread pwrite readv writev preadv pwritev preadv2 pwritev2 lseek sendfile copy_file_range "
            "fread fwrite fflush fseek fseeko ",
            name))
        return Doing::transferring;
    if (has_word(
            " open openat creat close fopen freopen fclose stat fstat lstat fstatat xstat fxstat lxstat statx access "
            "unlink unlinkat remove rename renameat mkdir rmdir opendir readdir truncate ftruncate fallocate "
            "posix_fallocate fsync fdatasync msync ",
            name))
        return Doing::naming;
    const bool formats = has_word(
        " fprintf vfprintf fscanf vfscanf fputs fputc putc fgets fgetc getc getline getdelim ", name);
    return formats ? Doing::formatting : Doing::computing;
}

/// The statements of Fortran, as the runtimes of GNU, Intel and LLVM name them.
bool is_fortran_io(std::string_view name) {
    const auto opens = [name](std::string_view prefix) { return name.starts_with(prefix); };
    return std::ranges::any_of(
        std::array<std::string_view, 7>{"_gfortran_st_", "_gfortran_transfer_", "for_write_seq",
                                        "for_read_seq", "for_write_dir", "for_read_dir", "_FortranAio"},
        opens);
}

Doing doing_in(const Function& function, Role role) {
    if (role == Role::system) return doing_in_libc(function.name);
    if (role != Role::mpi_call) return is_fortran_io(function.name) ? Doing::formatting : Doing::computing;
    return starts_mpi(function.name)      ? Doing::starting_mpi
           : is_local_call(function.name) ? Doing::local_mpi
                                          : Doing::mpi;
}

bool is_io(Doing doing) {
    return doing == Doing::transferring || doing == Doing::naming || doing == Doing::formatting;
}

MetricId first_clock(const Profile& profile) {
    for (const MetricId id : profile.metrics.ids()) {
        const Metric& metric = profile.metrics[id];
        const bool follows_time =
            metric.unit == "ns" || metric.unit == "samples" || metric.name.starts_with("cycles");
        if (metric.sampled && follows_time && metric.name != wall_time_metric) return id;
    }
    return {};
}

/// Reading and writing may also be for pipes and sockets, which no stack tells.
bool has_used_files(const WatchRecord& watch) {
    const FileTraffic traffic = watch.traffic.value_or(FileTraffic{});
    return !watch.traffic ||
           watch.time.file_on_core + watch.time.file_wait + traffic.read_bytes + traffic.written_bytes > 0;
}

void move_time(std::int64_t& from, std::int64_t& to, std::int64_t ns) {
    const std::int64_t moved = std::clamp<std::int64_t>(ns, 0, from);
    from -= moved;
    to += moved;
}

/// `wall.compute` has all the time on a core so far, and keeps what is nothing else.
void divide_time_on_core(const MainThread& thread, WallTime& wall) {
    std::int64_t sampled_ns = 0;
    std::int64_t transfer_ns = 0;
    bool calls_mpi = false;
    for (const RunningTime& time : thread.running) {
        sampled_ns += time.ns;
        transfer_ns += time.doing == Doing::transferring ? time.ns : 0;
        calls_mpi = calls_mpi || time.doing == Doing::mpi;
        if (const auto part = thread.part_of(time)) move_time(wall.compute, wall.*part, time.ns);
    }
    // For an ordinary user, perf takes no samples in the kernel.
    const std::int64_t unsampled_ns = thread.watch.cpu_ns - sampled_ns;
    const std::int64_t kernel_io_ns = std::clamp<std::int64_t>(thread.watch.time.file_on_core - transfer_ns,
                                                               0, std::max<std::int64_t>(unsampled_ns, 0));
    move_time(wall.compute, wall.io, kernel_io_ns);
    if (calls_mpi && !thread.watch.is_mpi_timed)
        move_time(wall.compute, wall.unmeasured, unsampled_ns - kernel_io_ns);
}

/// The rank's own clock starts a moment apart from the watch, and leaves out the start of a container.
void fit_to(WallTime& wall, std::int64_t wall_ns) {
    std::int64_t excess = wall.total() - wall_ns;
    if (excess < 0) wall.unmeasured -= excess;
    for (const auto part :
         {&WallTime::startup, &WallTime::unmeasured, &WallTime::core_wait, &WallTime::blocked,
          &WallTime::compute, &WallTime::openmp_wait, &WallTime::io, &WallTime::mpi}) {
        const std::int64_t taken = std::clamp<std::int64_t>(excess, 0, wall.*part);
        wall.*part -= taken;
        excess -= taken;
    }
}

}  // namespace

std::string_view plain_libc_name(std::string_view name) {
    name = name.substr(0, name.find('@'));
    for (const std::string_view prefix :
         {"__GI_", "__libc_", "_IO_new_", "_IO_", "__isoc99_", "__isoc23_", "__"}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    for (const std::string_view suffix : {"_chk", "_unlocked", "_nocancel", "_2", "64"}) {
        if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    }
    return name;
}

std::int64_t WallTime::*MainThread::part_of(const RunningTime& time) const {
    switch (time.doing) {
        case Doing::computing: break;
        case Doing::transferring:
        case Doing::formatting: return has_used_files(watch) ? &WallTime::io : &WallTime::compute;
        case Doing::naming: return &WallTime::io;
        case Doing::openmp: return &WallTime::openmp_wait;
        case Doing::loading: return &WallTime::startup;
        case Doing::starting_mpi: return watch.is_mpi_timed ? nullptr : &WallTime::startup;
        case Doing::mpi: return watch.is_mpi_timed ? nullptr : &WallTime::mpi;
        case Doing::local_mpi: return &WallTime::mpi;
    }
    return &WallTime::compute;
}

std::int64_t WallTime::*MainThread::part_of(const WaitingTime& time) const {
    if (time.doing == Doing::loading || time.doing == Doing::starting_mpi) return &WallTime::startup;
    if (time.doing == Doing::mpi || time.doing == Doing::local_mpi) return &WallTime::mpi;
    if (time.state == ThreadState::file) return &WallTime::io;
    return time.doing == Doing::openmp ? &WallTime::openmp_wait : &WallTime::blocked;
}

std::vector<LocationId> MainThread::stack_of(const WaitingTime& time) const {
    std::vector<LocationId> stack;
    for (std::uint32_t frame = time.frame; frame != 0; frame = frames[frame - 1].caller)
        stack.push_back(frames[frame - 1].location);
    return stack;
}

WallTime divide_wall_time(const MainThread& thread, const Rank& rank) {
    if (rank.tallies.contains(window_time_tallies.name)) {
        WallTime sum;
        for (const WallTime& slice : tallies_of(rank, window_time_tallies)) sum += slice;
        return sum;
    }
    const WatchedTime& time = thread.watch.time;
    WallTime wall{.compute = time.on_core + time.file_on_core,
                  .mpi = time.mpi,
                  .io = time.file_wait + time.file_core_wait,
                  .blocked = time.blocked,
                  .core_wait = time.core_wait,
                  .startup = time.startup,
                  .unmeasured = time.unmeasured};
    for (const WaitingTime& wait : thread.waiting)
        move_time(wait.state == ThreadState::file ? wall.io : wall.blocked, wall.*thread.part_of(wait),
                  wait.ns);
    divide_time_on_core(thread, wall);
    if (rank.wall_ns) fit_to(wall, *rank.wall_ns);
    return wall;
}

MainThreads::MainThreads(const Subject& subject) : subject_{subject}, clock_{first_clock(subject.profile)} {
    const Profile& profile = subject.profile;
    if (!has_watched_ranks(profile)) return;
    for (const FunctionId id : subject.roles.ids())
        in_function_.add(doing_in(subject.symbols.functions[id], subject.roles[id]));
    find_unnamed_fortran_io();
    for (const auto& [caller, location] : profile.stacks) {
        contexts_.add(caller ? context_of(contexts_[caller], location, profile.stacks[caller].location)
                             : context_of({}, location, std::nullopt));
    }
}

/// libgfortran's named functions jump on to others, which a stripped copy does not name. They give themselves
/// away by what they ask of the C library.
void MainThreads::find_unnamed_fortran_io() {
    const Profile& profile = subject_.profile;
    Table<Module, bool> is_runtime;
    for (const Module& module : profile.modules)
        is_runtime.add(base_name(module.path).starts_with("libgfortran"));
    const auto runtime_function = [&](StackId stack) {
        const LocationId location = stack ? profile.stacks[stack].location : LocationId{};
        return location && is_runtime[profile.locations[location].module]
                   ? subject_.physical_function(location)
                   : FunctionId{};
    };
    for (const auto& [caller, location] : profile.stacks) {
        if (!location || !runtime_function(caller)) continue;
        const std::string& callee = subject_.symbols.functions[subject_.physical_function(location)].name;
        if (!has_word(" snprintf vsnprintf strtod strtof strtold read write ", plain_libc_name(callee)))
            continue;
        for (StackId stack = caller; runtime_function(stack); stack = profile.stacks[stack].caller)
            in_function_[runtime_function(stack)] = Doing::formatting;
    }
}

/// The outermost frame has no `call_site`.
MainThreads::Context MainThreads::context_of(const Context& above, LocationId location,
                                             std::optional<LocationId> call_site) const {
    if (!location) return above;
    const FunctionId function = subject_.physical_function(location);
    const bool is_system = subject_.roles[function] == Role::system;
    // Every thread but the first begins in the C library.
    const bool is_thread_start = !call_site && is_system && subject_.profile.shape == CostShape::stacks;
    Context context{cause_of_frame(subject_, above.cause, location, call_site.value_or(LocationId{})),
                    above.doing, above.is_of_other_thread || is_thread_start};
    if (context.cause.call) {
        context.doing = in_function_[context.cause.call];
    } else if (context.cause.activity != Activity::compute) {
        const Activity activity = context.cause.activity;
        context.doing = activity == Activity::mpi       ? Doing::mpi
                        : activity == Activity::startup ? Doing::loading
                                                        : Doing::openmp;
    } else if (!is_io(above.doing)) {
        // What the C library calls itself tells nothing: sprintf goes through the code of fprintf.
        const bool is_inner = is_system && call_site && *call_site &&
                              subject_.roles[subject_.physical_function(*call_site)] == Role::system;
        context.doing = is_inner ? Doing::computing : in_function_[function];
    } else if (above.doing == Doing::formatting && in_function_[function] != Doing::computing) {
        context.doing = in_function_[function];
    }
    return context;
}

void MainThreads::add_running(MainThread& thread, const Rank& rank, const RankCosts& costs) const {
    if (!clock_) return;
    Cost of_all_threads = 0;
    Cost of_main_thread = 0;
    for (const Stream& stream : costs) {
        const bool may_be_main =
            std::ranges::count(thread.watch.threads, stream.tid != 0 ? stream.tid : stream.pid) > 0;
        for (const StackCost& entry : stream.stacks) {
            if (entry.metric != clock_) continue;
            of_all_threads += entry.cost;
            const Context& context = contexts_[entry.stack];
            if (!may_be_main || (stream.tid == 0 && context.is_of_other_thread)) continue;
            of_main_thread += entry.cost;
            thread.running.push_back({entry.stack, context.doing, entry.cost, entry.samples});
        }
    }
    if (subject_.profile.metrics[clock_].unit == "ns" || of_main_thread <= 0) return;
    for (RunningTime& time : thread.running) {
        time.ns = rank.cpu_ns ? portion_of(*rank.cpu_ns, time.ns, of_all_threads)
                              : portion_of(thread.watch.cpu_ns, time.ns, of_main_thread);
    }
}

void MainThreads::add_waiting(MainThread& thread, const Rank& rank) const {
    thread.frames = tallies_of(rank, blocked_frame_tallies);
    std::vector<Context> contexts(1);
    for (BlockedFrame& frame : thread.frames) {
        if (frame.caller >= contexts.size()) frame.caller = 0;  // a damaged cache
        const auto call_site =
            frame.caller != 0 ? std::optional{thread.frames[frame.caller - 1].location} : std::nullopt;
        contexts.push_back(context_of(contexts[frame.caller], frame.location, call_site));
    }
    for (const BlockedTime& time : tallies_of(rank, blocked_time_tallies)) {
        if (time.frame < contexts.size()) thread.waiting.push_back({time, contexts[time.frame].doing});
    }
}

std::optional<MainThread> MainThreads::of(const Rank& rank, const RankCosts& costs) const {
    std::optional<WatchRecord> watch = watch_of(rank);
    if (!watch) return std::nullopt;
    MainThread thread{.watch = std::move(*watch)};
    add_running(thread, rank, costs);
    add_waiting(thread, rank);
    return thread;
}

bool has_watched_ranks(const Profile& profile) {
    return std::ranges::any_of(profile.ranks,
                               [](const Rank& rank) { return rank.tallies.contains(watch_tallies.name); });
}

}  // namespace mpiprof
