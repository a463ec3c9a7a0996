#include "resolver/match/image.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace mpiprof::matching {
namespace {

bool takes_addresses(const ElfSection& section) {
    const bool is_thread_local = section.name.starts_with(".tbss") || section.name.starts_with(".tdata");
    return section.allocated && !is_thread_local && section.size != 0;
}

Region region_of(const ElfFile& file, const ElfSection& section, Address address) {
    const auto named = [&](std::string_view start) { return section.name.starts_with(start); };
    Region::Use use = section.executable ? Region::Use::code : Region::Use::variables;
    if (named(".plt") || named(".iplt")) use = Region::Use::stubs;
    if (named(".got")) use = Region::Use::slots;
    if (named(".rodata")) use = Region::Use::constants;
    return {address, section.size, file.contents(section), use};
}

std::string_view without_version(std::string_view name) {
    return name.substr(0, name.find('@'));
}

void define(Image& image, const ElfSymbol& symbol, Address address) {
    if (symbol.size == 0 || symbol.name.empty()) return;
    image.definitions.push_back({address, symbol.size, without_version(symbol.name), symbol.is_function,
                                 symbol.binding != ElfSymbol::Binding::local});
}

void put_in_order(Image& image) {
    std::ranges::sort(image.regions, {}, &Region::address);
    std::ranges::stable_sort(image.fixups, {}, &Fixup::place);
    const auto key = [](const Definition& definition) {
        const std::string_view name = definition.name;
        return std::tuple{definition.address, !definition.is_global, name.find_first_not_of('_'), name.size(),
                          name};
    };
    std::ranges::sort(image.definitions,
                      [&](const Definition& a, const Definition& b) { return key(a) < key(b); });
}

/// The part of a linker's work that tells what refers to what.
class ObjectLinker {
public:
    explicit ObjectLinker(Image& image) : image_{image} {}

    void link() {
        for (const auto& file : image_.files) objects_.push_back(place(*file));
        for (const ElfSymbol::Binding binding : {ElfSymbol::Binding::global, ElfSymbol::Binding::weak}) {
            for (const Object& object : objects_) publish(object, binding);
        }
        for (const Object& object : objects_) {
            add_definitions(object);
            add_fixups(object);
        }
    }

private:
    /// Keeps an address just outside a section from landing in its neighbour.
    static constexpr std::uint64_t gap = 1 << 16;

    struct Object {
        const ElfFile* file;
        std::vector<ElfSymbol> symbols;
        std::vector<Address> sections;  ///< 0 for those that are not placed

        Address address_in(std::size_t section, std::uint64_t offset) const {
            return section < sections.size() && sections[section] != 0 ? sections[section] + offset : 0;
        }
        Address address_of(const ElfSymbol& symbol) const {
            return address_in(symbol.section, value(symbol.address));
        }
    };

    Object place(const ElfFile& file) {
        Object object{&file, file.symbols(), std::vector<Address>(file.sections().size())};
        for (const ElfSection& section : file.sections()) {
            if (!takes_addresses(section) || section.name == ".eh_frame") continue;
            object.sections.at(section.index) = next_;
            image_.regions.push_back(region_of(file, section, next_));
            next_ += (section.size / gap + 2) * gap;
        }
        return object;
    }

    void publish(const Object& object, ElfSymbol::Binding binding) {
        for (const ElfSymbol& symbol : object.symbols) {
            const Address address = object.address_of(symbol);
            if (symbol.binding == binding && address != 0) globals_.try_emplace(symbol.name, address);
        }
    }

    Target resolve(const Object& object, const ElfSymbol& symbol) const {
        if (symbol.binding == ElfSymbol::Binding::local) return {object.address_of(symbol)};
        const auto global = globals_.find(symbol.name);
        return global != globals_.end() ? Target{global->second} : Target{0, without_version(symbol.name)};
    }

    /// Of the copies of an inline function, only the one that the others resolve to.
    void add_definitions(const Object& object) {
        for (const ElfSymbol& symbol : object.symbols) {
            const Address address = object.address_of(symbol);
            if (address != 0 && resolve(object, symbol).address == address) define(image_, symbol, address);
        }
    }

    void add_fixups(const Object& object) {
        for (const Relocation& relocation : read_relocations(*object.file)) {
            const Address where = object.address_in(relocation.section, relocation.place);
            if (where == 0 || relocation.symbol >= object.symbols.size()) continue;
            Target target = resolve(object, object.symbols[relocation.symbol]);
            if (target != Target{} && relocation.kind != Relocation::Kind::slot)
                target.address += relocation.addend;
            image_.fixups.push_back({where, relocation.kind, target});
        }
    }

    Image& image_;
    Address next_ = gap;
    std::vector<Object> objects_;
    std::unordered_map<std::string_view, Address> globals_;
};

}  // namespace

bool Image::lies_in(Address address, Region::Use use) const {
    const Region* region = item_around(regions, address);
    return region != nullptr && region->use == use;
}

const Definition* Image::definition_around(Address address) const {
    return item_around(definitions, address);
}

std::span<const Fixup> Image::fixups_in(Address address, std::uint64_t size) const {
    const auto first = std::ranges::lower_bound(fixups, address, {}, &Fixup::place);
    return {first, std::find_if(first, fixups.end(),
                                [&](const Fixup& fixup) { return fixup.place - address >= size; })};
}

Bytes Image::bytes_at(Address address, std::uint64_t size) const {
    const Region* region = item_around(regions, address);
    if (region == nullptr || address - region->address >= region->bytes.size()) return {};
    const Bytes rest = region->bytes.subspan(address - region->address);
    return rest.first(std::min<std::uint64_t>(size, rest.size()));
}

Image linked_image(std::shared_ptr<const ElfFile> file, const std::vector<ElfSymbol>& symbols) {
    Image image{file->architecture()};
    const std::span<const ElfSection> sections = file->sections();
    for (const ElfSection& section : sections) {
        if (takes_addresses(section))
            image.regions.push_back(region_of(*file, section, value(section.address)));
    }
    for (const ElfSymbol& symbol : symbols) {
        const bool is_placed = symbol.section < sections.size() && takes_addresses(sections[symbol.section]);
        if (is_placed) define(image, symbol, value(symbol.address));
    }
    const std::vector<ElfSymbol>& dynamic = file->dynamic_symbols();
    for (const Relocation& relocation : read_relocations(*file)) {
        Target target{relocation.addend};
        if (relocation.symbol != 0 && relocation.symbol < dynamic.size()) {
            const ElfSymbol& symbol = dynamic[relocation.symbol];
            if (symbol.section == 0) target.import = symbol.name;
            if (symbol.section != 0) target.address += value(symbol.address);
        }
        image.fixups.push_back({relocation.place, relocation.kind, target});
    }
    image.files.push_back(std::move(file));
    put_in_order(image);
    return image;
}

Image image_of_objects(std::vector<std::shared_ptr<const ElfFile>> objects, Architecture architecture) {
    std::erase_if(objects, [&](const auto& object) {
        return object->architecture() != architecture || object->kind() != ElfKind::relocatable;
    });
    Image image{architecture, std::move(objects)};
    ObjectLinker{image}.link();
    put_in_order(image);
    return image;
}

}  // namespace mpiprof::matching
