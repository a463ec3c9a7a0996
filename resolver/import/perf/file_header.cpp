#include "resolver/import/perf/file_header.hpp"

#include <algorithm>

namespace mpiprof::perf {
namespace {

Bytes section_of(Bytes file, FileSection section) {
    Cursor cursor{file};
    cursor.seek(section.offset);
    return cursor.take(section.size);
}

std::string take_text(Cursor& cursor) {
    return std::string{padded_text(cursor.take(cursor.read<std::uint32_t>()))};
}

Architecture architecture_named(std::string_view machine) {
    if (machine == "x86_64") return Architecture::x86_64;
    if (machine == "aarch64" || machine == "arm64") return Architecture::aarch64;
    if (machine.starts_with("arm")) return Architecture::arm;
    return machine.starts_with('i') && machine.ends_with("86") ? Architecture::x86 : Architecture::unknown;
}

void read_build_ids(FileHeader& header, Cursor cursor) {
    while (!cursor.at_end()) {
        const auto start = cursor.read<RecordHeader>();
        add_to_header(header, {RecordType::build_id, start.misc, cursor.take(start.size - sizeof start)});
    }
}

void read_event_names(Events& events, Cursor cursor) {
    const auto count = cursor.read<std::uint32_t>();
    const auto attribute_size = cursor.read<std::uint32_t>();
    for (std::size_t index = 0; index < count; ++index) {
        cursor.skip(attribute_size);
        const auto id_count = cursor.read<std::uint32_t>();
        std::string name = take_text(cursor);
        Cursor ids{cursor.take(id_count, sizeof(std::uint64_t))};
        Event* event = ids.at_end() ? nullptr : events.with_id(ids.read<std::uint64_t>());
        if (event == nullptr && index < events.all().size()) event = &events.all()[index];
        if (event != nullptr) event->name = std::move(name);
    }
}

void read_feature(FileHeader& header, Feature feature, Cursor cursor) {
    if (cursor.at_end()) return;
    switch (feature) {
        case Feature::build_ids: read_build_ids(header, cursor); break;
        case Feature::host: header.host = take_text(cursor); break;
        case Feature::kernel_release: header.kernel_release = take_text(cursor); break;
        case Feature::architecture: header.architecture = architecture_named(take_text(cursor)); break;
        case Feature::event_names: read_event_names(header.events, cursor); break;
        case Feature::command_line:
            header.perf_command.clear();
            for (auto count = cursor.read<std::uint32_t>(); count > 0; --count) {
                header.perf_command.push_back(take_text(cursor));
            }
            break;
        case Feature::compression: break;  // the records show it
        case Feature::directory_format:
            header.damage =
                "perf record --threads keeps the samples in other files, which "
                "perf inject -i FOLDER -o perf.data joins";
            break;
    }
}

void read_features(FileHeader& header, Bytes file, const FileLayout& layout) {
    Cursor sections{file};
    sections.seek(layout.records.offset + layout.records.size);
    for (std::uint64_t bit = 0; bit < 64 * layout.features.size(); ++bit) {
        if ((layout.features[bit / 64] >> bit % 64 & 1) == 0) continue;
        read_feature(header, Feature{bit}, Cursor{section_of(file, sections.read<FileSection>())});
    }
}

void read_attributes(Events& events, Bytes file, const FileLayout& layout) {
    std::uint64_t id_bytes = 0;
    for (Cursor table{section_of(file, layout.attributes)}; !table.at_end();) {
        const Bytes attribute = table.take(layout.attribute_size - sizeof(FileSection));
        const Bytes ids = section_of(file, table.read<FileSection>());
        id_bytes += ids.size();
        if (id_bytes > file.size()) throw MalformedInput{"its events share their ids"};
        events.add(attribute, ids);
    }
    if (events.all().empty()) throw MalformedInput{"it describes no event"};
}

void find_records(FileHeader& header, Bytes file, const FileLayout& layout) {
    Cursor cursor{file};
    cursor.seek(layout.records.offset);
    if (layout.records.size == 0 || layout.records.size > cursor.remaining()) {
        header.damage = layout.records.size == 0 ? "perf did not finish it" : "it ends within its records";
        header.records = cursor.take(cursor.remaining());
        return;
    }
    header.records = cursor.take(layout.records.size);
    try {
        read_features(header, file, layout);
    } catch (const MalformedInput&) {
        header.damage = "the build-ids and names after its records are cut or damaged";
    }
}

}  // namespace

FileHeader read_file_header(Bytes file) {
    FileHeader header;
    try {
        Cursor cursor{file};
        cursor.skip(sizeof(std::uint64_t));
        const auto header_size = cursor.read<std::uint64_t>();
        header.piped = header_size == cursor.position();
        if (header.piped) {
            header.records = cursor.take(cursor.remaining());
        } else {
            const auto layout = cursor.read<FileLayout>();
            read_attributes(header.events, file, layout);
            find_records(header, file, layout);
        }
    } catch (const MalformedInput& damage) {
        throw MalformedInput{std::string{"its header is cut or damaged: "} + damage.what()};
    }
    return header;
}

void add_to_header(FileHeader& header, const Record& record) {
    Cursor cursor{record.body};
    if (record.type == RecordType::attribute) {
        cursor.skip(offsetof(Attribute, size));
        const auto size = cursor.read<std::uint32_t>();
        cursor.seek(0);
        const Bytes attribute = cursor.take(size);
        header.events.add(attribute, cursor.take(cursor.remaining()));
    } else if (record.type == RecordType::feature) {
        const auto feature = cursor.read<Feature>();
        read_feature(header, feature, cursor);
    } else if (record.type == RecordType::event_update) {
        constexpr std::uint64_t new_name = 2;
        const auto change = cursor.read<std::uint64_t>();
        Event* const event = header.events.with_id(cursor.read<std::uint64_t>());
        if (change == new_name && event != nullptr)
            event->name = padded_text(cursor.take(cursor.remaining()));
    } else if (record.type == RecordType::build_id) {
        const bool of_guest = cpu_mode(record.misc) >= CpuMode::guest_kernel;
        BuildIdRecord entry = parse_build_id(record);
        if (!of_guest) header.build_ids[std::string{entry.path}] = std::move(entry.build_id);
    }
}

BuildIdRecord parse_build_id(const Record& record) {
    constexpr std::size_t room = 20;
    Cursor cursor{record.body};
    cursor.skip(sizeof(std::uint32_t));  // the pid
    Bytes bytes = cursor.take(room);
    const auto size = cursor.read<std::uint8_t>();
    cursor.skip(3);
    if ((record.misc & misc::build_id_size) != 0) bytes = bytes.first(std::min<std::size_t>(size, room));
    return {padded_text(cursor.take(cursor.remaining())), format_build_id(bytes)};
}

std::string format_build_id(Bytes bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const std::byte byte : bytes) {
        text += digits[std::to_integer<std::size_t>(byte) >> 4];
        text += digits[std::to_integer<std::size_t>(byte) & 15];
    }
    return text.find_first_not_of('0') == std::string::npos ? "" : text;
}

std::vector<std::string> profiled_command(const FileHeader& header) {
    const auto dashes = std::ranges::find(header.perf_command, "--");
    if (dashes == header.perf_command.end()) return {};
    return {dashes + 1, header.perf_command.end()};
}

}  // namespace mpiprof::perf
