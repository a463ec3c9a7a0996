/* libgcc's unwinder finds a frame's tables with _dl_find_object, which came with glibc 2.35. Without it, this
   goes through the loaded objects, as libgcc does when it is built for an older glibc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>

#if __GLIBC_PREREQ(2, 35)

struct search {
    ElfW(Addr) address;
    struct dl_find_object* result;
};

static int (*glibc_find_object)(void*, struct dl_find_object*);

__attribute__((constructor)) static void look_for_find_object(void) {
    glibc_find_object = (__typeof__(glibc_find_object))dlsym(RTLD_DEFAULT, "_dl_find_object");
    if (!glibc_find_object) dlerror(); /* the error is not the program's */
}

static int search_object(struct dl_phdr_info* object, size_t size __attribute__((unused)), void* data) {
    const struct search* search = data;
    void* tables = 0;
    int holds_address = 0;
    for (const ElfW(Phdr)* header = object->dlpi_phdr; header < object->dlpi_phdr + object->dlpi_phnum;
         ++header) {
        const ElfW(Addr) start = object->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_GNU_EH_FRAME) tables = (void*)start;
        if (header->p_type == PT_LOAD && search->address - start < header->p_memsz) holds_address = 1;
    }
    if (holds_address) *search->result = (struct dl_find_object){.dlfo_eh_frame = tables};
    return holds_address;
}

__attribute__((visibility("hidden"))) int __wrap__dl_find_object(void* address,
                                                                 struct dl_find_object* result) {
    if (glibc_find_object) return glibc_find_object(address, result);
    struct search search = {(ElfW(Addr))address, result};
    return dl_iterate_phdr(search_object, &search) ? 0 : -1;
}

#endif
