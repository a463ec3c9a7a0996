// Where the stacks of a rank's samples go, whoever has taken them and whichever tool runs. A collector finds
// it in its ToolContext:
//
//     paths.add({{pid, tid}, ThreadState::lock, now, interval_ns, paths.stack_of(pid, addresses, is_whole)});
//
// It saves itself, after the other collectors. resolver/import/run/call_paths_lines.hpp reads that.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "wrappers/collector/call_tree.hpp"
#include "wrappers/collector/collector.hpp"

namespace mpiprof {

class CallPaths : public Collector {
public:
    /// The place of an address in a process that still runs. For a return address, pass the one before it.
    CodePlace place_of(pid_t process, std::uint64_t address);

    /// The same for a stack: an instruction's address, and then return addresses.
    std::vector<CodePlace> stack_of(pid_t process, std::span<const std::uint64_t> addresses, bool is_whole);

    /// For a process that has named its module itself. 0 where the table of modules is full.
    std::size_t module_number(const CodeModule& module);

    /// The path of its module; empty for a mark and for generated code.
    std::string_view file_of(CodePlace place) const;

    /// Adds it to the profile, and remembers it.
    void add(const PathSample& sample, std::string_view thread_name = {});

    /// For a tool that keeps the profile in files of its own.
    void remember(const PathSample& sample);

    /// Until this is called, the first thread of any process may be the main one.
    void set_main_thread(ThreadId thread) { tree_.set_main_thread(thread); }

    /// The usual time between two samples.
    void set_period(std::int64_t period_ns) { period_ns_ = period_ns; }

    /// The main thread's last few thousand samples, in the order in which they arrived. Those of the tool
    /// arrive in its tick, so up to a tick late. perf gives none.
    const std::deque<PathSample>& recent() const { return recent_; }

    /// How many have entered `recent` so far. The difference tells a collector which are new to it.
    std::uint64_t recent_count() const { return recent_count_; }

    /// The last sample of any thread; null where there is none.
    const PathSample* latest(ThreadId thread) const;

    /// The size of its lines when it last saved them.
    std::uint64_t saved_bytes() const { return saved_bytes_; }

    OwnedDescriptor answer(const Request& request) override;
    void save(Record& measured) override;

private:
    struct CodeRange {
        std::uint64_t begin = 0;
        std::uint64_t offset = 0;
        CodeModule module;
        std::size_t number = 0;  ///< 0 until a sample lies in it
    };
    using CodeRanges = std::map<std::uint64_t, CodeRange>;  ///< by their ends

    static CodeRanges read_code_ranges(pid_t process);

    CallTree tree_{std::chrono::steady_clock::now()};
    std::int64_t period_ns_ = 0;
    std::uint64_t saved_bytes_ = 0;
    std::vector<CodeModule> modules_;
    std::map<CodeModule, std::size_t> module_numbers_;
    std::map<pid_t, CodeRanges> code_;

    std::deque<PathSample> recent_;
    std::size_t recent_frames_ = 0;
    std::uint64_t recent_count_ = 0;
    std::map<ThreadId, PathSample> latest_;
};

}  // namespace mpiprof
