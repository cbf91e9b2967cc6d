"""`mnorm prepare-data`."""

from .options import ConfigDir, Overrides, Show


def prepare_data(
    overrides: Overrides = None, config_dir: ConfigDir = None, show: Show = None
) -> None:
    """Make a data set, or finish or repair it, and print its folder."""
    import logging

    from ..config.compose import compose, with_config_dir
    from ..config.settings import Paths, checked
    from ..config.show import show_config
    from ..config.targets import plain
    from ..console import show_messages
    from ..datasets import describe_data, prepare_with_progress

    show_messages()
    config = compose(with_config_dir(overrides, config_dir))
    if show:
        show_config(config, show)
        return
    paths = checked(Paths, plain(config.paths), "paths.")
    data = prepare_with_progress(describe_data(config), paths.data)
    logging.getLogger(__name__).info(
        "%s is ready: %d samples in %d classes, %.0f MB; pictures are in %s",
        data.manifest.name,
        len(data),
        len(data.manifest.class_names),
        data.nbytes / 1e6,
        data.folder / "pictures",
    )
    print(data.folder)
