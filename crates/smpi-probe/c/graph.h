/* The live blocks and handles of a process, as a graph. All of it needs the lock. */
#ifndef SMPI_GRAPH_H
#define SMPI_GRAPH_H

#include "heap.h"

#pragma GCC visibility push(hidden)

struct smpi_holder;

/* Nodes are numbered: first the blocks, by address, then the handles. */
struct smpi_graph {
    const struct smpi_roots *roots;
    struct smpi_block *blocks; /* with plain addresses as keys */
    size_t block_count;
    uintptr_t *index; /* the address of every few blocks, which stays in the cache */
    struct smpi_holder **handles;
    size_t handle_count;
    uint64_t *handle_filter;
    int finds_handles; /* whether the edges to handles are wanted, which are costly to find */
};

/* `offset` is how far into a block the pointer points. */
typedef void smpi_edge_visitor(void *data, size_t node, size_t offset);

/* Returns 0 if memory has run out. */
int smpi_graph_build(struct smpi_graph *graph, const struct smpi_roots *roots);
void smpi_graph_release(struct smpi_graph *graph);

/* Visits what the readable words of a range point to. */
void smpi_edges_from_range(const struct smpi_graph *graph, uintptr_t start, uintptr_t end, smpi_edge_visitor *visit, void *data);
/* The same, leaving out the words that lie in blocks. */
void smpi_edges_from_gaps(const struct smpi_graph *graph, uintptr_t start, uintptr_t end, smpi_edge_visitor *visit, void *data);
void smpi_edges_from_node(const struct smpi_graph *graph, size_t node, smpi_edge_visitor *visit, void *data);
/* Visits what the MPI was given to keep with a predefined object. */
void smpi_edges_from_mpi(const struct smpi_graph *graph, smpi_edge_visitor *visit, void *data);

/* Sorts by key, and returns the sorted items, which are either `items` or `spare`. */
struct smpi_block *smpi_sort(struct smpi_block *items, struct smpi_block *spare, size_t count);

#pragma GCC visibility pop
#endif
