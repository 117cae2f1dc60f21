"""DVC deletes a stage's outputs before it runs. Nothing of the user's may be among them."""

import shutil
from pathlib import Path

import pytest
from helpers import contents, flowiid

from flowiid import FlowIIDError
from flowiid.models.checkpoint import BUILT_IN


def workspace(profile):
    flowiid("init", ".", "--profile", "tiny")
    Path("pipelines/mine.yaml").write_text(f"extends: tiny\n{profile}")


def refused(message, *arguments):
    before = contents(".")
    with pytest.raises(FlowIIDError, match=message):
        flowiid("run", "--profile", "mine", *arguments)
    assert contents(".") == before


def test_a_pretrained_model_at_its_own_output():
    workspace("pretrained: {mine: models/mine}")
    shutil.copytree(BUILT_IN["flowiid-lite"], "models/mine")
    refused("mine is read from models/mine, which the stage pretrained@mine writes")


def test_raw_data_at_its_own_output(renders):
    workspace("sources: {mine: {kind: folder}}")
    shutil.copytree(renders, "data/shards/mine")
    refused("mine is read from data/shards/mine", "--data", "mine=data/shards/mine")


def test_what_a_command_wrote_by_hand_is_not_the_pipelines(shards):
    workspace("")
    shutil.copytree(shards, "data/shards/rendered")
    refused("was not written by the pipeline")


def test_a_comment_in_the_parameters_is_an_edit():
    workspace("")
    Path("params.yaml").write_text(Path("params.yaml").read_text() + "# why I chose these\n")
    refused(r"params\.yaml was edited")
