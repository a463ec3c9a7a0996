// The input is a static archive or a library, and is matched with itself.
#include "resolver/match/pairing.hpp"
#include "resolver/match/reference_files.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    using namespace matching;
    Image image;
    if (is_archive(input)) {
        const auto objects = archive_objects(input, "input");
        if (objects.empty()) return;
        image = image_of_objects(objects, objects.front()->architecture());
    } else {
        const auto file = ElfFile::from_memory({input.begin(), input.end()}, "input");
        image = linked_image(file, file->symbols());
    }
    const Build build = decode_reference(std::move(image));
    pair_routines(build, build, find_exports(build.image, build.image));
}
