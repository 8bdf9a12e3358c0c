"""Files of the public models that the tests use."""

from pathlib import Path


def model_folder(model, names):
    """A folder with those of the named files that the model has.

    They are fetched one by one, as a build fetches them: not every mirror of the Hub can list
    a commit's files, which `snapshot_download` asks for.
    """
    from huggingface_hub import hf_hub_download, model_info

    present = {file.rfilename for file in model_info(model).siblings}
    fetched = {name: Path(hf_hub_download(model, name)) for name in names if name in present}
    name, path = fetched.popitem()
    return path.parents[name.count("/")]
