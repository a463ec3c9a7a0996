#include "launcher/cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

std::string_view variable(const char* name) {
    const char* const text = std::getenv(name);
    return text != nullptr ? text : "";
}

}  // namespace

TextStyle text_style(int descriptor) {
    TextStyle style;
    winsize window{};
    if (ioctl(descriptor, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
        style.width = window.ws_col;
    } else if (const auto columns = parse_integer<std::uint16_t>(variable("COLUMNS"))) {
        style.width = *columns;
    }
    style.width = std::max(style.width, TextStyle::narrowest);
    style.colour = isatty(descriptor) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
    return style;
}

void write_output(std::string_view text, const std::optional<std::string>& file) {
    std::ofstream opened;
    if (file) opened.open(*file, std::ios::binary);
    std::ostream& stream = file ? opened : std::cout;
    if (stream << text << std::flush) return;
    throw Error{{.what = "cannot write " + file.value_or("standard output") + ": " + system_message(errno),
                 .remedy = "choose a place that is writable and has room"}};
}

void refuse_to_overwrite_inputs(const std::optional<std::string>& file, std::span<const std::string> inputs) {
    for (const std::string& input : inputs) {
        std::error_code absent;
        if (file && std::filesystem::equivalent(*file, input, absent)) {
            throw usage_error("-o " + *file + " would overwrite an input",
                              "choose another name for the output");
        }
    }
}

}  // namespace mpiprof
