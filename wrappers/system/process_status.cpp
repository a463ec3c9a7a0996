#include "wrappers/system/process_status.hpp"

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {

std::optional<ProcessStatus> process_status(pid_t pid) {
    const std::string line = file_text("/proc/" + std::to_string(pid) + "/stat");
    const std::size_t name_start = line.find('(') + 1;
    const std::size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos) return std::nullopt;
    const std::vector<std::string_view> fields = split(std::string_view{line}.substr(name_end + 2), ' ');
    constexpr std::size_t thread_count = 17;
    if (fields.size() <= thread_count) return std::nullopt;
    return ProcessStatus{.pid = pid,
                         .name = line.substr(name_start, name_end - name_start),
                         .stopped = fields[0] == "T",
                         .ended = fields[0] == "Z" && fields[thread_count] == "1",
                         .parent = parse_integer<pid_t>(fields[1]).value_or(0),
                         .group = parse_integer<pid_t>(fields[2]).value_or(0),
                         .session = parse_integer<pid_t>(fields[3]).value_or(0)};
}

std::vector<ProcessStatus> all_processes() {
    std::vector<ProcessStatus> processes;
    std::error_code no_proc;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc", no_proc}) {
        const auto pid = parse_integer<pid_t>(entry.path().filename().native());
        if (auto status = pid ? process_status(*pid) : std::nullopt) processes.push_back(std::move(*status));
    }
    return processes;
}

}  // namespace mpiprof
