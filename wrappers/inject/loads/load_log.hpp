// This folder records which files a process loads, and makes it load the forced ones. The auditor and the
// recorder (load_recorder.cpp) both write process.<pid>.txt through a LoadLog, which also ends the process
// where the plan says so. wrappers/rundir/process_record.hpp reads that file.
#pragma once

#include <string_view>

#include "wrappers/inject/loads/forced_table.hpp"
#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/inject/runtime/freestanding/rank_call.hpp"
#include "wrappers/inject/runtime/freestanding/record_writer.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {

/// What a run directory calls its copy of an object: the build-id, or else the hash of the code.
inline FixedText<129> saved_name(const ElfView& object) {
    FixedText<129> name = object.build_id();
    if (name.view().empty()) name.add(code_hash_prefix).add_number(object.code_hash(), 16);
    return name;
}

/// A process's part in carrying mpiprof into a container. mpiprof-rank makes all the decisions.
class ContainerLink {
public:
    /// A container runtime starts over here, without mpiprof in it and with the options that mpiprof needs.
    void open(const RankLink& rank, const ProcessStart& start, std::string_view program);

    /// Whether this process is in a container, and is still to start over with mpiprof's libraries.
    bool is_entering() const { return is_entering_; }

    bool is_inside() const { return is_inside_; }

    /// While entering: notes a forced library that the program needs.
    void note_forced(std::string_view path) { forced_.add(path).add(":"); }

    /// Starts over with what the C library in the file `libc` can load. Returns where that is impossible.
    void enter(const ProcessStart& start, std::string_view program, const char* libc) const;

    /// Inside, lets mpiprof-rank copy a loaded file that the host lacks. This waits for the copy,
    /// since an image can only be read for as long as its container runs.
    void offer(const ElfView& object, long file, std::string_view resolved_path) const;

private:
    const RankLink* rank_ = nullptr;
    PathText forced_;
    bool is_entering_ = false;
    bool is_inside_ = false;
};

/// The step of the loader's search that found an object. Only the auditor sees it.
struct SearchSeen {
    std::string_view step;
    std::string_view requester;  ///< the name of the object that asked; empty for the program
};

/// The lines of one object. `name` is the loader's name for it, and `file` opens it.
void write_load(RecordWriter& writer, const ElfView& object, std::string_view name, const char* file);

/// Its callers hold the loader's lock, so it needs none of its own.
class LoadLog {
public:
    /// False where this process is not to be recorded. `source` is "auditor" or "recorder".
    bool open(const ProcessStart& start, std::string_view source);

    const ProcessStart& start() const { return start_; }
    const ForcedTable& forced() const { return forced_; }

    /// Notes an object; the program's name is empty. Ends the process if it displaces a forced library.
    void add(const ElfView& object, const char* name, const SearchSeen& search = {});

    /// Notes a line of a key and one number.
    void add_fact(std::string_view key, std::uint64_t value);

    /// To be called when a set of objects is complete. Ends the process for --no-run.
    void stop_if_asked();

private:
    /// Introduces the process where these are the first lines of the process, or of a forked child.
    RecordWriter& begin_lines();

    /// Nothing is recorded of a process that is about to start over in a container.
    void add_while_entering(const ElfView& object, const char* name);

    ProcessStart start_;
    RankLink rank_;
    RecordWriter writer_;
    std::string_view source_;
    ForcedTable forced_;
    ContainerLink container_;
    long pid_ = 0;
    bool may_stop_ = false;
    bool must_stop_ = false;
};

}  // namespace mpiprof
