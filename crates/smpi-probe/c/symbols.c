/* The dynamic symbols of the loaded modules. */
#include "imports.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct smpi_symbols smpi_symbols_of(const struct dl_phdr_info *module)
{
    struct smpi_symbols table = {.module = module};
    const ElfW(Dyn) *entry = NULL;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC)
            entry = table.dynamic = (const void *)(module->dlpi_addr + part->p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the base only where it can write. */
        void *address = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < module->dlpi_addr ? module->dlpi_addr : 0));
        switch (entry->d_tag) {
        case DT_SYMTAB: table.symbols = address; break;
        case DT_STRTAB: table.names = address; break;
        case DT_GNU_HASH: table.gnu_hash = address; break;
        case DT_HASH: table.hash = address; break;
        case DT_RELA: table.relocations[0].start = address; break;
        case DT_RELASZ: table.relocations[0].bytes = entry->d_un.d_val; break;
        case DT_JMPREL: table.relocations[1].start = address; break;
        case DT_PLTRELSZ: table.relocations[1].bytes = entry->d_un.d_val; break;
        }
    }
    return table;
}

static int is_definition(const struct smpi_symbols *table, uint32_t index, const char *name)
{
    return table->symbols[index].st_shndx != SHN_UNDEF && !strcmp(table->names + table->symbols[index].st_name, name);
}

static uint32_t by_gnu_hash(const struct smpi_symbols *table, const char *name)
{
    uint32_t hash = 5381, bucket_count = table->gnu_hash[0], first_symbol = table->gnu_hash[1];
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    const uint32_t *buckets = table->gnu_hash + 4 + table->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4), *hashes = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        /* The lowest bit marks the end of a bucket. */
        uint32_t other = hashes[index - first_symbol];
        if (other >> 1 == hash >> 1 && is_definition(table, index, name))
            return index;
        if (other & 1)
            break;
    }
    return 0;
}

static uint32_t by_elf_hash(const struct smpi_symbols *table, const char *name)
{
    uint32_t hash = 0, bucket_count = table->hash[0];
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (uint8_t)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint32_t *buckets = table->hash + 2, *next = buckets + bucket_count;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !is_definition(table, index, name))
        index = next[index];
    return index;
}

ElfW(Sym) *smpi_defined_in(const struct smpi_symbols *table, const char *name)
{
    uint32_t index = table->gnu_hash ? by_gnu_hash(table, name) : table->hash ? by_elf_hash(table, name) : 0;
    return index ? &table->symbols[index] : NULL;
}

int smpi_is_stand_in(const struct smpi_symbols *table)
{
    return smpi_defined_in(table, "smpi_probe_attach") || smpi_defined_in(table, "smpi_stubs");
}

struct search {
    const char *name;
    struct smpi_definition found;
};

static int search_module(struct dl_phdr_info *module, size_t size, void *data)
{
    struct search *search = data;
    struct smpi_symbols table = smpi_symbols_of(module);
    const ElfW(Sym) *symbol = smpi_defined_in(&table, search->name);
    (void)size;
    if (!symbol)
        return 0;
    /* A stub hides a real MPI's function behind it. */
    if (smpi_defined_in(&table, "smpi_stubs"))
        search->found.stub = module->dlpi_addr + symbol->st_value;
    if (smpi_is_stand_in(&table))
        return search->found.stub != 0;
    search->found.address = module->dlpi_addr + symbol->st_value;
    search->found.is_mpi_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && smpi_defined_in(&table, "PMPI_Init");
    return 1;
}

struct smpi_definition smpi_definition_of(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}

int smpi_set_writable(const struct dl_phdr_info *module, const void *start, size_t bytes, int is_writable)
{
    uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1), first_page = (uintptr_t)start & page_mask;
    int access = PROT_READ, is_sealed = 0;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        uintptr_t from = module->dlpi_addr + part->p_vaddr, to = from + part->p_memsz;
        if (part->p_type == PT_LOAD && from <= (uintptr_t)start && (uintptr_t)start < to)
            access |= (part->p_flags & PF_W ? PROT_WRITE : 0) | (part->p_flags & PF_X ? PROT_EXEC : 0);
        is_sealed |= part->p_type == PT_GNU_RELRO && (from & page_mask) <= first_page && first_page < (to & page_mask);
    }
    access = is_writable ? access | PROT_WRITE : is_sealed ? access & ~PROT_WRITE : access;
    return !mprotect((void *)first_page, (uintptr_t)start + bytes - first_page, access);
}
