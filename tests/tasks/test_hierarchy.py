from mipll.tasks.hierarchy import CIFAR10_CLASSES, smallest_parent


def test_each_category_has_twice_the_product_of_its_branches_as_proofs():
    pairs = dict.fromkeys(["land vehicle", "other vehicle", "pet", "hoofed mammal", "other animal"], 2)
    above = {"vehicle": 2 * 2 * 2, "mammal": 2 * 2 * 2, "animal": 2 * 4 * 2, "entity": 2 * 4 * 6}
    assert smallest_parent().counts() == dict.fromkeys(CIFAR10_CLASSES, 1) | pairs | above
