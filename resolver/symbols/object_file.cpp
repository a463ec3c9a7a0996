#include "resolver/symbols/object_file.hpp"

#include <algorithm>
#include <cctype>

#include "resolver/symbols/names.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {

Module module_of_file(const std::string& path) {
    const std::shared_ptr<const ElfFile> file = ElfFile::open(path);
    if (file->kind() != ElfKind::executable && file->kind() != ElfKind::shared_object) {
        throw Error{{.what = path + " is not a linked program or library, so its code has no addresses",
                     .remedy = "give --obj the program or library that ran, or its debug file"}};
    }
    return {.path = path, .build_id = file->build_id(), .architecture = file->architecture()};
}

std::optional<ElfAddress> parse_address(std::string_view word) {
    const auto is_space = [](unsigned char c) { return std::isspace(c) != 0; };
    while (!word.empty() && is_space(static_cast<unsigned char>(word.back()))) word.remove_suffix(1);
    word = {std::ranges::find_if_not(word, is_space), word.end()};

    const bool has_prefix = word.starts_with("0x") || word.starts_with("0X");
    const bool is_hex =
        word.starts_with('0') || word.find_first_not_of("0123456789") != std::string_view::npos;
    const auto number = parse_integer<std::uint64_t>(word.substr(has_prefix ? 2 : 0), is_hex ? 16 : 10);
    if (!number) return std::nullopt;
    return ElfAddress{*number};
}

void AddressAnswers::answer(std::span<const std::string_view> lines) {
    std::vector<ElfAddress> addresses;
    std::vector<bool> is_address;
    for (const std::string_view line : lines) {
        const std::optional<ElfAddress> address = parse_address(line);
        is_address.push_back(address.has_value());
        if (address) addresses.push_back(*address);
    }
    const std::vector<NamedPlace> places = symbolizer_.look_up(addresses);

    constexpr std::size_t piece_size = 64 << 10;
    std::string text;
    auto place = places.begin();
    for (std::size_t index = 0; index < lines.size(); ++index) {
        if (is_address[index]) {
            append(*place++, text);
        } else {
            text += lines[index];
        }
        text += '\n';
        if (text.size() < piece_size && index + 1 < lines.size()) continue;
        output_(text);
        text.clear();
    }
}

void AddressAnswers::append(const NamedPlace& place, std::string& text) {
    for (const SourceFrame& frame : place.frames) {
        text += spelling(place.name_of(frame));
        text += place.named_by == NamedBy::code_match ? " (code-match)\n" : "\n";
        const bool is_known = !frame.place.file.empty() || &frame != &place.frames.back();
        const std::string_view file = is_known ? frame.place.file : place.symbol_file;
        text += file.empty() ? "??" : file;
        text.append(1, ':').append(std::to_string(frame.place.line));
        text.append(1, ':').append(std::to_string(frame.place.column)).append(1, '\n');
    }
}

std::string_view AddressAnswers::spelling(std::string_view name) {
    if (name.empty()) return "??";
    if (!demangled_) return name;
    std::string& known = spellings_[name.data()];
    if (known.empty()) known = demangle(name);
    return known;
}

}  // namespace mpiprof
