#include "wrappers/rundir/process_record.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "wrappers/message/words.hpp"
#include "wrappers/rundir/record_text.hpp"

namespace mpiprof {
namespace {

constexpr RecordKind process_kind{
    "process.*.txt",
    "some of the loaded libraries are unknown, and names in them cannot be verified",
    {"image"}};

struct ParsedImage {
    ProcessImage image;
    std::optional<std::uint32_t> parent;
};

std::uint64_t hex_field(LineReader& line) {
    return line.number<std::uint64_t>(16).value_or(0);
}

/// The members are initialized in their order, which is that of the fields.
Load parse_load(LineReader& line) {
    return {.path = line.text(),
            .soname = line.text(),
            .build_id = line.text(),
            .bias = hex_field(line),
            .file_size = line.number<std::uint64_t>().value_or(0),
            .modified_ns = line.number<std::int64_t>().value_or(0),
            .code_hash = hex_field(line),
            .opened_as = line.text(),
            .rpath = line.text(),
            .runpath = line.text()};
}

void read_segments(LineReader& line, std::vector<LoadedSegment>& segments) {
    segments.reserve(4);  // as most linkers make
    while (!line.at_end()) {
        LoadedSegment segment{hex_field(line), hex_field(line), hex_field(line)};
        if (line.at_end()) return;
        segment.executable = line.raw() == "x";
        segments.push_back(segment);
    }
}

void read_load_detail(std::string_view key, LineReader& line, Load& load) {
    if (key == "segments") {
        read_segments(line, load.segments);
    } else if (key == "found") {
        load.search_step = line.text();
        load.requester = line.text();
    } else if (key == "needs") {
        while (!line.at_end()) load.needed.push_back(line.text());
    } else if (key == "forced") {
        load.forced = true;
    } else if (key == "violates") {
        load.violates = line.text();
    }
}

void read_image_line(std::string_view key, LineReader& line, ParsedImage& parsed) {
    ProcessImage& image = parsed.image;
    if (key == "load") {
        image.loads.push_back(parse_load(line));
        image.loads.back().dlopened = image.started;
    } else if (key == "forked_from") {
        parsed.parent = line.number<std::uint32_t>();
        image.started = true;
    } else if (key == "tls_wanted") {
        image.tls_wanted = line.number<std::uint64_t>().value_or(0);
    } else if (key == "started") {
        image.started = true;
        image.tls_wanted = 0;
    } else if (key == "stopped") {
        image.stopped = true;
    } else if (!image.loads.empty()) {
        read_load_detail(key, line, image.loads.back());
    }
}

void read_images_of(std::uint32_t pid, std::string_view lines, std::vector<ParsedImage>& images) {
    const std::size_t first = images.size();
    for_each_line(lines, [&](LineReader line) {
        if (const std::string_view key = line.raw(); key != "image") {
            if (images.size() > first) read_image_line(key, line, images.back());
            return;
        }
        // The auditor started that one over, with more static TLS, before any of its code ran.
        if (images.size() > first && images.back().image.tls_wanted != 0) images.pop_back();
        images.push_back({.image = {.pid = pid,
                                    .program = line.text(),
                                    .audited = line.raw() == "auditor",
                                    .library_path = line.text(),
                                    .preload = line.text()}});
    });
}

/// What a process has written itself follows what mpiprof-rank has written for it.
std::map<std::uint32_t, std::string> read_process_lines(const RankFolder& folder,
                                                        std::vector<Problem>* damage) {
    constexpr RecordKind continued_kind{process_kind.name, process_kind.loss, {"load"}};
    std::map<std::uint32_t, std::string> lines;
    for (const auto& [pid, file] : folder.process_records("process"))
        lines[pid] = salvage_lines(file, process_kind, damage).value_or("");
    for (const auto& [pid, file] : folder.process_records("process.own")) {
        const RecordKind& kind = lines.contains(pid) ? continued_kind : process_kind;
        lines[pid] += salvage_lines(file, kind, damage).value_or("");
    }
    return lines;
}

void inherit_from_parent(ParsedImage& child, std::vector<ParsedImage>& images) {
    const std::optional<std::uint32_t> pid = std::exchange(child.parent, std::nullopt);
    if (!pid) return;
    const auto parent = std::ranges::find_if(images, [&](const ParsedImage& other) {
        return &other != &child && other.image.pid == *pid && other.image.program == child.image.program;
    });
    if (parent == images.end()) return;
    inherit_from_parent(*parent, images);
    child.image.loads.insert(child.image.loads.begin(), parent->image.loads.begin(),
                             parent->image.loads.end());
    child.image.library_path = parent->image.library_path;
    child.image.preload = parent->image.preload;
}

}  // namespace

std::string Load::name() const {
    return soname.empty() ? std::string{base_name(opened_as.empty() ? path : opened_as)} : soname;
}

std::vector<ProcessImage> read_process_images(const RankFolder& folder, std::vector<Problem>* damage) {
    std::vector<ParsedImage> parsed;
    for (const auto& [pid, lines] : read_process_lines(folder, damage)) read_images_of(pid, lines, parsed);
    for (ParsedImage& image : parsed) inherit_from_parent(image, parsed);
    std::vector<ProcessImage> images;
    images.reserve(parsed.size());
    for (ParsedImage& image : parsed) images.push_back(std::move(image.image));
    return images;
}

}  // namespace mpiprof
