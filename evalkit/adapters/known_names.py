"""The class lists that most pretrained detectors use."""

COCO_IDS = [id_ for id_ in range(1, 91) if id_ not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_COCO = """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella
    handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove
    skateboard surfboard tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple
    sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed
    dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
"""
_VOC = """
    aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person
    pottedplant sheep sofa train tvmonitor
"""
COCO_NAMES = [name.replace("_", " ") for name in _COCO.split()]

# A list leaves open whether its numbers count from 0 or 1; a map states them.
KNOWN_NAMES: dict[str, list[str] | dict[int, str]] = {
    "coco80": COCO_NAMES,
    "coco91": dict(zip(COCO_IDS, COCO_NAMES, strict=True)),
    "voc": _VOC.split(),
}
