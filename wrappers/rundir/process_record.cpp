#include "wrappers/rundir/process_record.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "wrappers/message/words.hpp"
#include "wrappers/rundir/record.hpp"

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

std::uint64_t hex_field(const RecordLine& line, std::size_t field) {
    return line.number<std::uint64_t>(field, 16).value_or(0);
}

Load parse_load(const RecordLine& line) {
    return {.path = line.text(0),
            .soname = line.text(1),
            .build_id = line.text(2),
            .bias = hex_field(line, 3),
            .file_size = line.number<std::uint64_t>(4).value_or(0),
            .modified_ns = line.number<std::int64_t>(5).value_or(0),
            .code_hash = hex_field(line, 6),
            .opened_as = line.text(7),
            .rpath = line.text(8),
            .runpath = line.text(9)};
}

void read_load_detail(RecordLine& line, Load& load) {
    if (line.key == "segments") {
        for (std::size_t at = 0; at + 4 <= line.fields.size(); at += 4) {
            load.segments.push_back({hex_field(line, at), hex_field(line, at + 1), hex_field(line, at + 2),
                                     line.fields[at + 3] == "x"});
        }
    } else if (line.key == "found") {
        load.search_step = line.text(0);
        load.requester = line.text(1);
    } else if (line.key == "needs") {
        load.needed = std::move(line.fields);
    } else if (line.key == "forced") {
        load.forced = true;
    } else if (line.key == "violates") {
        load.violates = line.text(0);
    }
}

void read_image_line(RecordLine& line, ParsedImage& parsed) {
    ProcessImage& image = parsed.image;
    if (line.key == "load") {
        image.loads.push_back(parse_load(line));
        image.loads.back().dlopened = image.started;
    } else if (line.key == "forked_from") {
        parsed.parent = line.number<std::uint32_t>(0);
        image.started = true;
    } else if (line.key == "tls_wanted") {
        image.tls_wanted = line.number<std::uint64_t>(0).value_or(0);
    } else if (line.key == "started") {
        image.started = true;
        image.tls_wanted = 0;
    } else if (line.key == "stopped") {
        image.stopped = true;
    } else if (!image.loads.empty()) {
        read_load_detail(line, image.loads.back());
    }
}

void read_images_of(std::uint32_t pid, Record record, std::vector<ParsedImage>& images) {
    const std::size_t first = images.size();
    for (RecordLine& line : record.lines) {
        if (line.key != "image") {
            if (images.size() > first) read_image_line(line, images.back());
            continue;
        }
        // The auditor started that one over, with more static TLS, before any of its code ran.
        if (images.size() > first && images.back().image.tls_wanted != 0) images.pop_back();
        images.push_back({.image = {.pid = pid,
                                    .program = line.text(0),
                                    .audited = line.text(1) == "auditor",
                                    .library_path = line.text(2),
                                    .preload = line.text(3)}});
    }
}

/// What a process has written itself follows what mpiprof-rank has written for it.
std::map<std::uint32_t, Record> read_process_records(const RankFolder& folder, std::vector<Problem>* damage) {
    constexpr RecordKind continued_kind{process_kind.name, process_kind.loss, {"load"}};
    std::map<std::uint32_t, Record> records;
    for (const char* stem : {"process", "process.own"}) {
        for (const auto& [pid, file] : folder.process_records(stem)) {
            const auto [known, is_new] = records.try_emplace(pid);
            Record more =
                salvage_record(file, is_new ? process_kind : continued_kind, damage).value_or(Record{});
            std::ranges::move(more.lines, std::back_inserter(known->second.lines));
        }
    }
    return records;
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
    for (auto& [pid, record] : read_process_records(folder, damage))
        read_images_of(pid, std::move(record), parsed);
    for (ParsedImage& image : parsed) inherit_from_parent(image, parsed);
    std::vector<ProcessImage> images;
    images.reserve(parsed.size());
    for (ParsedImage& image : parsed) images.push_back(std::move(image.image));
    return images;
}

}  // namespace mpiprof
