#include "wrappers/inject/crash/code_mappings.hpp"

#include <algorithm>
#include <climits>

#include "wrappers/inject/crash/record_writer.hpp"

namespace mpiprof {
namespace {

/// Removes the text up to `separator` from `rest`, with all separators that follow it.
std::string_view take_until(std::string_view& rest, char separator) {
    const std::string_view taken{rest.data(), std::min(rest.find(separator), rest.size())};
    rest.remove_prefix(std::min(rest.find_first_not_of(separator, taken.size()), rest.size()));
    return taken;
}

std::uint64_t take_hex(std::string_view& rest, char separator) {
    std::uint64_t number = 0;
    for (const char digit : take_until(rest, separator))
        number = number * 16 + static_cast<std::uint64_t>(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return number;
}

/// "55d0c8a01000-55d0c8a02000 r-xp 00001000 fe:01 1234    /home/me/a.out"
void visit_line(std::string_view line, void (*visit)(const CodeMapping&)) {
    CodeMapping mapping;
    mapping.begin = take_hex(line, '-');
    mapping.end = take_hex(line, ' ');
    if (take_until(line, ' ').find('x') == std::string_view::npos) return;
    mapping.offset = take_hex(line, ' ');
    take_until(line, ' ');  // device
    take_until(line, ' ');  // inode
    mapping.path = line;
    visit(mapping);
}

}  // namespace

void for_each_code_mapping(void (*visit)(const CodeMapping&)) {
    static constinit std::array<char, 4096> block{};
    static constinit CrashText<PATH_MAX + 128> line;
    const int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    for (ssize_t size = 0; (size = read(file, block.data(), block.size())) > 0;) {
        for (const char character : std::string_view{block.data(), static_cast<std::size_t>(size)}) {
            if (character != '\n') {
                line.add(character);
                continue;
            }
            visit_line(line.view(), visit);
            line.clear();
        }
    }
    close(file);
}

}  // namespace mpiprof
