"""UNION, INTERSECT and EXCEPT."""

from itertools import groupby

from sqlglot import exp

from etlxc.dataflow.frames import Frame, aligned, stacked
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.values import CONSTANT, influence


def trace_set_operation(node: exp.Expr, scope: QueryScope) -> Frame:
    # A long chain leans left, so it is unrolled, and like operations are done in one go.
    chain = [node]
    while isinstance(chain[-1].this, exp.SetOperation):
        chain.append(chain[-1].this)
    frame = scope.context.query(chain[-1].this, scope)
    for (kind, by_name), group in groupby(reversed(chain), _operation):
        links = list(group)
        others = [scope.context.query(link.expression, scope) for link in links]
        for other in () if by_name else others:
            scope.context.match_by_position("unions", other, frame)
        branches = [frame, *(other if by_name else aligned(other, frame) for other in others)]
        if by_name:
            scope.context.unions_by_name.append(branches)
        frame = stacked(branches)
        if kind is exp.Union:
            # A UNION without ALL also takes the repeats out of all that stands before it.
            last = max((i + 2 for i, link in enumerate(links) if link.args["distinct"]), default=0)
            compared = [value for branch in branches[:last] for value in branch.values()]
        else:
            compared = frame.values()
        clause = kind.__name__.upper()
        compared.append(scope.in_order(clause, compared, CONSTANT))
        influence(frame.influences, compared, "group_by" if kind is exp.Union else "filter")
        if kind is exp.Except:
            frame = branches[0].with_influences(frame.influences)
    return frame


def _operation(node: exp.Expr) -> tuple[type, bool]:
    return type(node), bool(node.args.get("by_name"))
