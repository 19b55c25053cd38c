/* The executable, libraries and scripts that frames lie in, and their symbols. */
#include "stacks.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { LONGEST_ID = 128 };

const void *smpi_in_mpi, *smpi_in_allocator;
uint64_t smpi_epoch;

/* Module numbers, by what the record has of them and by where they are loaded now. */
static struct smpi_map recorded, loaded;

int smpi_module_holds(const struct dl_phdr_info *module, const void *address)
{
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && (uintptr_t)address - (module->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return 1;
    return 0;
}

static enum smpi_layer layer_by_name(const char *path, int is_executable)
{
    const char *name = basename(path);
    for (const struct smpi_layer_name *known = smpi_layer_names; known->text; known++) {
        size_t length = strlen(known->text);
        int matches = known->match == SMPI_MATCH_FOLDER ? strstr(path, known->text) != NULL : !strncmp(name, known->text, length);
        if (matches && known->match == SMPI_MATCH_EXECUTABLE)
            matches = !name[length + strspn(name + length, "0123456789.")];
        if (matches && is_executable == (known->match == SMPI_MATCH_EXECUTABLE))
            return known->layer;
    }
    return is_executable ? SMPI_LAYER_EXECUTABLE : SMPI_LAYER_LIBRARY;
}

/* `path` starts as zeros. */
static void find_path(const struct dl_phdr_info *module, char path[PATH_MAX])
{
    if (module->dlpi_name[0] ? !realpath(module->dlpi_name, path) : readlink("/proc/self/exe", path, PATH_MAX - 1) < 0)
        strncpy(path, module->dlpi_name, PATH_MAX - 1);
}

enum smpi_layer smpi_layer_of(const struct dl_phdr_info *module)
{
    static enum smpi_layer of_executable = SMPI_LAYER_UNKNOWN;
    if (!module->dlpi_name[0]) {
        if (of_executable == SMPI_LAYER_UNKNOWN) {
            char path[PATH_MAX] = "";
            find_path(module, path);
            of_executable = layer_by_name(path, 1);
        }
        return of_executable;
    }
    enum smpi_layer named = layer_by_name(module->dlpi_name, 0);
    if (smpi_module_holds(module, smpi_layer_of))
        return SMPI_LAYER_PROBE;
    if (smpi_is_meter && (named == SMPI_LAYER_MPI || named == SMPI_LAYER_MPI_BINDING))
        return SMPI_LAYER_LIBRARY;
    if (!smpi_is_meter && smpi_module_holds(module, smpi_in_mpi))
        return SMPI_LAYER_MPI;
    return named == SMPI_LAYER_LIBRARY && smpi_module_holds(module, smpi_in_allocator) ? SMPI_LAYER_ALLOCATOR : named;
}

static int find_holder(struct dl_phdr_info *module, size_t size, void *data)
{
    struct dl_phdr_info *found = data;
    (void)size;
    if (!smpi_module_holds(module, (void *)found->dlpi_addr))
        return 0;
    *found = *module;
    return 1;
}

/* The result is valid while code of the module is on the caller's stack. */
static int module_at(uintptr_t address, struct dl_phdr_info *module)
{
    module->dlpi_addr = address;
    return dl_iterate_phdr(find_holder, module);
}

enum smpi_layer smpi_layer_at(const void *address)
{
    struct dl_phdr_info module;
    return module_at((uintptr_t)address, &module) ? smpi_layer_of(&module) : SMPI_LAYER_UNKNOWN;
}

static size_t copy_build_id(const struct dl_phdr_info *module, char *id)
{
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        if (part->p_type != PT_NOTE || part->p_align > 4)
            continue;
        const char *next = (const char *)(module->dlpi_addr + part->p_vaddr), *end = next + part->p_memsz;
        while (next + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const void *)next;
            const char *name = next + sizeof *note, *content = name + ((note->n_namesz + 3) & ~3u);
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(name, "GNU", 4) && note->n_descsz <= LONGEST_ID) {
                memcpy(id, content, note->n_descsz);
                return note->n_descsz;
            }
            next = content + ((note->n_descsz + 3) & ~3u);
        }
    }
    return 0;
}

/* `tail` is the module's id and then its path. */
static uint64_t number_of(struct smpi_module head, const char *tail)
{
    size_t bytes = head.id_bytes + strlen(tail + head.id_bytes);
    uint64_t hash = head.layer;
    for (size_t index = 0; index < bytes; index++)
        hash = smpi_mix(hash, (uint8_t)tail[index]);
    smpi_lock();
    struct smpi_slot *slot = smpi_map_add(&recorded, hash | 1);
    int has_room = recorded.count < (uint64_t)1 << (64 - SMPI_MODULE_SHIFT);
    if (slot && !slot->words[0] && has_room && smpi_record_append(SMPI_SORT_MODULE, &head, sizeof head, tail, bytes))
        slot->words[0] = recorded.count;
    uint64_t number = slot ? slot->words[0] : 0;
    smpi_unlock();
    return number;
}

__attribute__((noinline)) static struct smpi_slot describe(const struct dl_phdr_info *module)
{
    char tail[LONGEST_ID + PATH_MAX] = "";
    struct smpi_module head = {.layer = smpi_layer_of(module), .id_bytes = copy_build_id(module, tail)};
    if (head.layer == SMPI_LAYER_PROBE || head.layer == SMPI_LAYER_MPI)
        return (struct smpi_slot){.words = {0, head.layer}};
    find_path(module, tail + head.id_bytes);
    return (struct smpi_slot){.words = {number_of(head, tail), head.layer}};
}

uint64_t smpi_frame_at(uintptr_t address, enum smpi_layer *layer)
{
    struct dl_phdr_info module;
    *layer = SMPI_LAYER_UNKNOWN;
    if (!module_at(address, &module))
        return 0;
    uint64_t key = smpi_mix(smpi_mix(0, smpi_epoch), (uintptr_t)module.dlpi_phdr) | 1;
    smpi_lock();
    struct smpi_slot *slot = smpi_map_find(&loaded, key), known = slot ? *slot : (struct smpi_slot){0};
    smpi_unlock();
    if (!known.key) {
        known = describe(&module);
        known.key = key;
        smpi_lock();
        if ((slot = smpi_map_add(&loaded, key)))
            *slot = known;
        smpi_unlock();
    }
    *layer = known.words[1];
    return known.words[0] ? known.words[0] << SMPI_MODULE_SHIFT | (address - module.dlpi_addr) : 0;
}

uint64_t smpi_script_frame(const char *file, const char *function)
{
    char tail[LONGEST_ID + PATH_MAX] = "";
    struct smpi_module head = {.layer = SMPI_LAYER_SCRIPT, .id_bytes = strnlen(function, LONGEST_ID)};
    memcpy(tail, function, head.id_bytes);
    strncpy(tail + head.id_bytes, file, PATH_MAX - 1);
    return number_of(head, tail) << SMPI_MODULE_SHIFT;
}

static int read_unloads(struct dl_phdr_info *module, size_t size, void *unloads)
{
    (void)size;
    *(unsigned long long *)unloads = module->dlpi_subs;
    return 1;
}

/* Another library may be loaded at the same addresses, so what is known of them must go. */
SMPI_EXPORT int dlclose(void *library)
{
    unsigned long long before, after;
    dl_iterate_phdr(read_unloads, &before);
    int result = SMPI_NEXT(dlclose)(library);
    dl_iterate_phdr(read_unloads, &after);
    if (after != before && smpi_recording) {
        smpi_lock();
        smpi_epoch++;
        smpi_release_pages(loaded.slots, loaded.capacity * sizeof *loaded.slots);
        loaded = (struct smpi_map){0};
        smpi_unlock();
    }
    return result;
}

struct nth_module {
    size_t left;
    int is_probe;
    char path[PATH_MAX];
};

static int copy_nth_name(struct dl_phdr_info *module, size_t size, void *data)
{
    struct nth_module *nth = data;
    (void)size;
    if (nth->left--)
        return 0;
    nth->is_probe = smpi_module_holds(module, smpi_layer_of);
    strncpy(nth->path, module->dlpi_name, sizeof nth->path - 1);
    return 1;
}

/* The library that has the symbol stays open, since the address is kept. */
__attribute__((noinline)) static void *find_in_private_libraries(const char *name)
{
    struct nth_module nth = {0};
    for (size_t index = 0; nth.left = index, dl_iterate_phdr(copy_nth_name, &nth); index++) {
        void *library = nth.path[0] && !nth.is_probe ? dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *found = library ? dlsym(library, name) : NULL;
        if (found)
            return found;
        if (library)
            dlclose(library);
    }
    return NULL;
}

void *smpi_find_symbol(const char *name)
{
    int saved = errno;
    smpi_busy++;
    void *found = dlsym(RTLD_NEXT, name);
    if (!found) {
        found = find_in_private_libraries(name);
        dlerror();
    }
    smpi_busy--;
    errno = saved;
    return found;
}
