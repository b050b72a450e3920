cancel_order:
  train:
    en: ["Please cancel order {order}.", "I ordered {order} by mistake. Cancel it and refund me."]
    zh-Hant: 請幫我取消訂單 {order}。
    zh-Hans: 请帮我取消订单 {order}。
  test:
    en: I no longer need anything in {order}. Can you call it off and give me my money back?
    zh-Hant: "{order} 這筆我不想買了，可以撤單退款嗎？"
    zh-Hans: "{order} 这单我不想要了，能撤单退款吗？"
change_address:
  train:
    en: ['Please send order {order} to "{address}" instead.', 'Wrong address on {order}! It should be "{address}".']
    zh-Hant: 請把訂單 {order} 改寄到「{address}」。
    zh-Hans: 请把订单 {order} 改寄到“{address}”。
  test:
    en: I have just moved, so {order} needs to come to "{address}".
    zh-Hant: 我剛搬家，{order} 的收件地址要換成「{address}」。
    zh-Hans: 我刚搬家，{order} 的收货地址要换成“{address}”。
return_item:
  train:
    en: ["I want to return the {item} from order {order}.", "The {item} in {order} isn't for me. Refund it, please."]
    zh-Hant: 我想退訂單 {order} 裡的 {item}。
    zh-Hans: 我想退订单 {order} 里的 {item}。
  test:
    en: Nothing is wrong with the {item} from {order}, but I'd like to send it back for my money.
    zh-Hant: "{order} 買的 {item} 沒壞，只是用不到，想寄回去退錢。"
    zh-Hans: "{order} 买的 {item} 没坏，只是用不上，想寄回去退钱。"
exchange_item:
  train:
    en: ["Can I exchange the {item} in order {order} for {colour}?", "Swap my {item} ({order}) for the {colour} one."]
    zh-Hant: 訂單 {order} 的 {item} 可以換成 {colour} 色嗎？
    zh-Hans: 订单 {order} 的 {item} 可以换成 {colour} 色吗？
  test:
    en: The {item} from {order} clashes with my room. I'd rather have it in {colour}.
    zh-Hant: "{order} 的 {item} 跟我房間不搭，我想改要 {colour} 色的。"
    zh-Hans: "{order} 的 {item} 跟我房间不搭，我想改要 {colour} 色的。"
damaged_item:
  train:
    en:
      - The {item} in order {order} arrived broken. A refund or a replacement, either is fine.
      - "{order}: my {item} came damaged. Replace it or refund it, as you like."
    zh-Hant: 訂單 {order} 的 {item} 送來就壞了，退款或補寄都可以。
    zh-Hans: 订单 {order} 的 {item} 送来就坏了，退款或补发都可以。
  test:
    en: I unpacked {order} and found the {item} ruined. I don't mind whether I get a new one or my money.
    zh-Hant: 拆開 {order} 發現 {item} 破損，換新的或退錢我都沒意見。
    zh-Hans: 拆开 {order} 发现 {item} 破损，换新的或退钱我都没意见。
late_parcel:
  train:
    en: ["Order {order} has not arrived. I want a refund.", "Where is {order}? It's late, so give me my money back."]
    zh-Hant: 訂單 {order} 一直沒送到，我要退款。
    zh-Hans: 订单 {order} 一直没送到，我要退款。
  test:
    en: Still no sign of my parcel for {order}. Just refund it and close the matter.
    zh-Hant: "{order} 的包裹到現在不見蹤影，直接退錢結案吧。"
    zh-Hans: "{order} 的包裹到现在不见踪影，直接退钱了结吧。"
price_drop:
  train:
    en: ["The {item} in order {order} is cheaper now. Can I have the difference?", "Price match my {item} from {order}, please."]
    zh-Hant: 訂單 {order} 的 {item} 降價了，可以補差價嗎？
    zh-Hans: 订单 {order} 的 {item} 降价了，可以补差价吗？
  test:
    en: You put the {item} on sale after I bought it in {order}. I'd like credit for what I overpaid.
    zh-Hant: 我在 {order} 買完 {item} 你們就特價，多付的請折成購物金給我。
    zh-Hans: 我在 {order} 买完 {item} 你们就打折，多付的请折成购物金给我。
cancel_and_redirect:
  train:
    en: ['Cancel order {first}, and send order {second} to "{address}".', 'Two things: {second} should go to "{address}", and cancel {first}.']
    zh-Hant: 請取消訂單 {first}，並把訂單 {second} 改寄到「{address}」。
    zh-Hans: 请取消订单 {first}，并把订单 {second} 改寄到“{address}”。
  test:
    en: Call off {second}. No, wait, I mean call off {first}. Keep {second}, but deliver it to "{address}".
    zh-Hant: "{second} 不要了。不對，是 {first} 不要了；{second} 保留，但要送到「{address}」。"
    zh-Hans: "{second} 不要了。不对，是 {first} 不要了；{second} 保留，但要送到“{address}”。"
double_charge:
  unseen:
    en: My statement shows two charges for {order}. Please give one of them back.
    zh-Hant: 帳單上 {order} 被刷了兩次，請退還其中一筆。
    zh-Hans: 账单上 {order} 被扣了两次，请退还其中一笔。
end_subscription:
  unseen:
    en: I have had enough of the {box} boxes. Please end that subscription.
    zh-Hant: "{box} 的盒子我收夠了，請終止這項訂閱。"
    zh-Hans: "{box} 的盒子我收够了，请终止这项订阅。"
