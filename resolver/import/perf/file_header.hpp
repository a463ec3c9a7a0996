// What a perf.data says about itself. A file has it before and behind its records; a pipe has it among them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "resolver/import/perf/events.hpp"

namespace mpiprof::perf {

struct FileHeader {
    Events events;
    std::string host;
    std::string kernel_release;
    Architecture architecture = Architecture::unknown;
    std::vector<std::string> perf_command;
    std::map<std::string, std::string, std::less<>> build_ids;  ///< by path

    Bytes records;
    bool piped = false;
    std::string damage;  ///< why the file is not whole, where the header shows that
};

/// Throws MalformedInput where no record can be read.
FileHeader read_file_header(Bytes file);

/// Takes in one of the perf tool's own records.
void add_to_header(FileHeader& header, const Record& record);

struct BuildIdRecord {
    std::string_view path;
    std::string build_id;
};

BuildIdRecord parse_build_id(const Record& record);

/// In lower-case hex; empty where all bytes are zero.
std::string format_build_id(Bytes bytes);

/// The profiled command, where perf's own line shows beyond doubt where it starts.
std::vector<std::string> profiled_command(const FileHeader& header);

}  // namespace mpiprof::perf
