/* How the modules of a process are bound to MPI's functions. */
#ifndef SMPI_IMPORTS_H
#define SMPI_IMPORTS_H

#include "smpi_probe.h"
#include "stacks.h"

#pragma GCC visibility push(hidden)

/* symbols.c reads the loader's tables. Unlike `dlsym`, it is safe while a library is being loaded. */

struct smpi_symbols {
    const struct dl_phdr_info *module;
    const ElfW(Dyn) *dynamic;
    ElfW(Sym) *symbols;
    const char *names;
    const uint32_t *gnu_hash, *hash;
    struct {
        const ElfW(Rela) *start;
        size_t bytes;
    } relocations[2];
};
struct smpi_symbols smpi_symbols_of(const struct dl_phdr_info *module);
/* NULL unless the module defines `name`. */
ElfW(Sym) *smpi_defined_in(const struct smpi_symbols *table, const char *name);

struct smpi_definition {
    uintptr_t address; /* or 0 */
    int is_mpi_function;
    uintptr_t stub; /* in its place, or 0 */
};
/* The first behind the probe's own. The simulator's stubs count as none. */
struct smpi_definition smpi_definition_of(const char *name);
/* Whether a module is the probe or those stubs. */
int smpi_is_stand_in(const struct smpi_symbols *table);

/* Makes some bytes of a module writable, or as they were. Returns whether it could. */
int smpi_set_writable(const struct dl_phdr_info *module, const void *start, size_t bytes, int is_writable);

/* linkage.c ends the process if the module needs another MPI than the rest. */
void smpi_note_linkage(const struct smpi_symbols *table);

/* imports.c adjusts each module as it is loaded. This makes up for that where a profiler has taken its hook. */
void smpi_adjust_all_imports(void);

#pragma GCC visibility pop
#endif
