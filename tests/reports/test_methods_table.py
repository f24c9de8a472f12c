from mlbench.reports.tables.methods import describe_methods


def test_a_short_name_and_its_long_form_have_one_family():
    texts = "kernel-ridge", "ml-fro:kernel=rbf", "ml-fro:C=1"
    families = [describe_methods([text])[0]["family"] for text in texts]
    assert families == ["kernels and networks", "kernels and networks", "linear"]
