"""Giving each expected row an actual row of its own, so that linked rows stay linked.

This is subgraph matching. A greedy pass settles the usual trial in linear time. Where it does not,
constraint propagation and a search decide exactly, within a budget.
"""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from statebox.errors import TrialError

Domain = frozenset[int]
Binding = dict[int, int]


class Link(NamedTuple):
    """A node's `column` must equal `other_column` of the node `other`. Both ends hold a link."""

    column: str
    other: int
    other_column: str


class Budget:
    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise TrialError(
                "The outcome is too large to match exactly. Name more columns of its look-alike rows, "
                "or use fewer `either`s."
            )


class Assignment:
    """Nodes are expected rows and `domains[node]` the actual rows that meet its own conditions."""

    def __init__(
        self,
        domains: Sequence[Domain],
        links: Sequence[Sequence[Link]],
        partners: Callable[[int, str, str], Domain],
        budget: Budget,
    ) -> None:
        """`partners(row, column, other_column)` gives the rows whose other column equals that cell."""
        self._domains = domains
        self._links = links
        self._partners = partners
        self._budget = budget

    def guess(self) -> Binding:
        """A sound binding of whole groups of linked nodes. It may miss some that could be bound."""
        classes = self._classes(self._domains)
        return self._greedy(self._domains, classes, {})

    def solve(self) -> Binding | None:
        """A binding of every node, or None if there is none."""
        if not all(self._domains):
            return None
        if len(binding := self.guess()) == len(self._domains):
            return binding
        stack: list[Iterator[Sequence[Domain]]] = [iter([self._domains])]
        while stack:
            if (domains := next(stack[-1], None)) is None:
                stack.pop()
                continue
            classes = self._classes(domains)
            if (domains := self._narrow(domains, classes)) is None:
                continue
            sizes = Counter(classes)
            domain_of = dict(zip(classes, domains, strict=True))
            shares = _share([(domain_of[c], sizes[c]) for c in range(len(sizes))], self._budget)
            if shares is None:
                continue
            undecided = [
                node
                for node, links in enumerate(self._links)
                if len(domains[node]) > 1 and any(len(domains[link.other]) > 1 for link in links)
            ]
            if not undecided:  # Every link has a fixed end, so any sharing-out of the rows keeps them all.
                return {node: shares[c].pop() for node, c in enumerate(classes)}
            if len(binding := self._greedy(domains, classes, dict(enumerate(shares)))) == len(domains):
                return binding
            node = min(undecided, key=lambda n: (len(domains[n]), -len(self._links[n])))
            stack.append(_branches(domains, node, shares[classes[node]]))
        return None

    def _classes(self, domains: Sequence[Domain]) -> list[int]:
        """Number the nodes so that those with one number look alike, at any distance."""
        classes = _numbered(domains)
        while any(self._links):
            self._budget.spend(len(classes))
            finer = _numbered(
                [
                    (own, tuple(sorted((k.column, k.other_column, classes[k.other]) for k in links)))
                    for own, links in zip(classes, self._links, strict=True)
                ]
            )
            if finer == classes:
                break
            classes = finer
        return classes

    def _groups(self, domains: Sequence[Domain]) -> list[list[int]]:
        """Linked nodes, each group walked outwards from its most telling node."""
        groups, seen = [], set()
        for root in sorted(range(len(domains)), key=lambda node: len(domains[node])):
            if root in seen:
                continue
            seen.add(root)
            group = [root]
            for node in group:
                for link in self._links[node]:
                    if link.other not in seen:
                        seen.add(link.other)
                        group.append(link.other)
            groups.append(group)
        return groups

    def _greedy(self, domains: Sequence[Domain], classes: list[int], first: dict[int, set[int]]) -> Binding:
        self._budget.spend(len(domains) + 1)
        binding: Binding = {}
        used: set[int] = set()
        untried: dict[int, Iterator[int]] = {}
        for group in sorted(self._groups(domains), key=len, reverse=True):
            root_class = classes[group[0]]
            if root_class not in untried:
                untried[root_class] = iter(_preferring(domains[group[0]], first.get(root_class, set())))
            # A row that failed one root fails its look-alikes too, so they share the iterator.
            for row in untried[root_class]:
                if row not in used and (bound := self._extend(group, row, domains, used)):
                    binding.update(bound)
                    used.update(bound.values())
                    break
        return binding

    def _extend(self, group: list[int], root_row: int, domains: Sequence[Domain], used: set[int]) -> Binding:
        bound, taken = {group[0]: root_row}, {root_row}
        untried: dict[Hashable, Iterator[int]] = {}
        for node in group[1:]:
            self._budget.spend(1)
            near = [
                self._partners(bound[link.other], link.other_column, link.column)
                for link in self._links[node]
                if link.other in bound
            ]
            if (pool := (domains[node], *near)) not in untried:
                untried[pool] = iter(sorted(domains[node].intersection(*near)))
            row = next((r for r in untried[pool] if r not in used and r not in taken), None)
            if row is None:
                return {}
            bound[node] = row
            taken.add(row)
        return bound

    def _narrow(self, domains: Sequence[Domain], classes: list[int]) -> list[Domain] | None:
        """Drop each row that lacks the partners its node needs. None when a node is left with no row."""
        examples: dict[int, int] = {}
        for group in self._groups(domains):
            for node in group:
                examples.setdefault(classes[node], node)
        narrowed = {c: domains[node] for c, node in examples.items()}
        needs: dict[int, dict[tuple[str, str], Counter[int]]] = {c: {} for c in examples}
        for c, node in examples.items():
            for link in self._links[node]:
                needs[c].setdefault((link.column, link.other_column), Counter())[classes[link.other]] += 1
        settled = False
        while not settled:
            settled = True
            for c, need in needs.items():
                rows = narrowed[c]
                for (column, other_column), counts in need.items():
                    rows = self._supported(
                        rows, column, other_column, [(narrowed[o], n) for o, n in counts.items()]
                    )
                if not rows:
                    return None
                if len(rows) < len(narrowed[c]):
                    narrowed[c], settled = rows, False
        return [narrowed[c] for c in classes]

    def _supported(
        self, rows: Domain, column: str, other_column: str, needs: list[tuple[Domain, int]]
    ) -> Domain:
        fewest = min((domain for domain, _ in needs), key=len)
        if len(fewest) < len(rows):
            self._budget.spend(len(fewest))
            reached = {self._partners(other, other_column, column) for other in fewest}
            rows = frozenset().union(*(rows & partners for partners in reached))
        kept = []
        for row in rows:
            partners = self._partners(row, column, other_column)
            if _share([(domain & partners, n) for domain, n in needs], self._budget) is not None:
                kept.append(row)
        return frozenset(kept)


def _numbered(labels: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def _preferring(domain: Domain, first: set[int]) -> list[int]:
    return sorted(domain, key=lambda row: (row not in first, row))


def _branches(domains: Sequence[Domain], node: int, first: set[int]) -> Iterator[Sequence[Domain]]:
    for row in _preferring(domains[node], first):
        yield [*domains[:node], frozenset([row]), *domains[node + 1 :]]


def _share(needs: Sequence[tuple[Domain, int]], budget: Budget) -> list[set[int]] | None:
    """Give each need its number of rows from its domain, no row twice, by augmenting paths."""
    budget.spend(len(needs) + 1)
    owner: dict[int, int] = {}
    shares: list[set[int]] = [set() for _ in needs]
    for need, (domain, count) in enumerate(needs):
        if len(domain) < count:
            return None
        free = (row for row in domain if row not in owner)
        for _ in range(count):
            if (row := next(free, None)) is not None:
                owner[row] = need
                shares[need].add(row)
            elif not _augment(need, needs, owner, shares, budget):
                return None
    return shares


def _augment(
    start: int,
    needs: Sequence[tuple[Domain, int]],
    owner: dict[int, int],
    shares: list[set[int]],
    budget: Budget,
) -> bool:
    gives: dict[int, tuple[int, int] | None] = {start: None}  # need -> (the row it gives up, to whom)
    queue = deque([start])
    while queue:
        need = queue.popleft()
        budget.spend(1 + len(needs[need][0]) // 8)
        for row in needs[need][0]:
            if row not in owner:
                step: tuple[int, int] | None = (row, need)
                while step:
                    row, need = step
                    if row in owner:
                        shares[owner[row]].remove(row)
                    owner[row] = need
                    shares[need].add(row)
                    step = gives[need]
                return True
            if owner[row] not in gives:
                gives[owner[row]] = (row, need)
                queue.append(owner[row])
    return False
