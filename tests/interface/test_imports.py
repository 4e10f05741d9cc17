from graphlib import TopologicalSorter

import grimp

from swelter.util.code import OWN_PACKAGES


def test_no_modules_import_each_other_in_a_circle_even_for_types():
    graph = grimp.build_graph(*OWN_PACKAGES, cache_dir=None)
    imports = {m: graph.find_modules_directly_imported_by(m) - {m} for m in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
