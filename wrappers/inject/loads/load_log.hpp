// Writes process.<pid>.txt for the auditor or the recorder, and ends the process where the plan says so.
// wrappers/rundir/process_record.hpp reads it.
#pragma once

#include <string_view>

#include "wrappers/inject/loads/container_link.hpp"
#include "wrappers/inject/loads/forced_table.hpp"
#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/inject/runtime/freestanding/record_writer.hpp"

namespace mpiprof {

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
    /// False where this process is not to be recorded. `witness` is "auditor" or "recorder".
    bool open(const ProcessStart& start, std::string_view witness);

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
    std::string_view witness_;
    ForcedTable forced_;
    ContainerLink container_;
    long pid_ = 0;
    bool may_stop_ = false;
    bool must_stop_ = false;
};

}  // namespace mpiprof
