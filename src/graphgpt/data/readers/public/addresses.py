"""Where the named datasets are published."""

from graphgpt.data.readers.public.planetoid import PLANETOID_FILES

_OGB = "https://snap.stanford.edu/ogb/data"
_TU = "https://www.chrsmrrs.com/graphkerneldatasets"
_PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data"

_MOLECULES = "bace bbbp chembl clintox esol freesolv hiv muv pcba sider tox21 toxcast"
_OGB_ZIPS = {
    **{f"ogbg-mol{name}": f"graphproppred/csv_mol_download/{name}" for name in _MOLECULES.split()},
    "ogbg-mollipo": "graphproppred/csv_mol_download/lipophilicity",
    "ogbl-citation2": "linkproppred/citation-v2",
    "ogbl-ddi": "linkproppred/ddi",
    "ogbl-ppa": "linkproppred/ppassoc",
    "ogbl-wikikg2": "linkproppred/wikikg-v2",
    **{f"ogbn-{name}": f"nodeproppred/{name}" for name in ("arxiv", "products", "proteins")},
}
_TU_NAMES = """AIDS BZR COLLAB COX2 DD deezer_ego_nets DHFR ENZYMES github_stargazers IMDB-BINARY IMDB-MULTI MUTAG
Mutagenicity NCI1 NCI109 PROTEINS PROTEINS_full PTC_FM PTC_FR PTC_MM PTC_MR REDDIT-BINARY REDDIT-MULTI-5K
REDDIT-MULTI-12K reddit_threads TRIANGLES twitch_egos"""

ADDRESSES: dict[str, list[str]] = {
    "pcqm4m-v2": ["https://dgl-data.s3-accelerate.amazonaws.com/dataset/OGB-LSC/pcqm4m-v2.zip"],
    **{name: [f"{_OGB}/{path}.zip"] for name, path in sorted(_OGB_ZIPS.items())},
    **{
        name: [f"{_PLANETOID}/ind.{name.lower()}.{kind}" for kind in PLANETOID_FILES]
        for name in ("Cora", "CiteSeer", "PubMed")
    },
    **{name: [f"{_TU}/{name}.zip"] for name in _TU_NAMES.split()},
}
